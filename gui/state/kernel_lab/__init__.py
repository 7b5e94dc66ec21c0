"""Convolution and pooling on numbers that the user types, apart from any run."""
