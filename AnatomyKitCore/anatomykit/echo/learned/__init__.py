"""The network: its layers, what it is trained on, and its files."""
