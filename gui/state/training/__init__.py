"""The data and models that can be trained, their runs, and what a run remembers."""
