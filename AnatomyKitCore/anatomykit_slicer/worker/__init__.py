"""The worker process and the data that reaches it. Nothing here imports slicer, qt or ctk."""
