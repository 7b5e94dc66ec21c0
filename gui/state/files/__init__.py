"""Reading data and saved models, and writing scripts and tables."""
