"""`anatomykit spine train`: from labelled scans and label maps to a model."""
