"""Tools that build, check and package pyconv. They are not installed."""
