"""Thin views of the state, one to a file."""
