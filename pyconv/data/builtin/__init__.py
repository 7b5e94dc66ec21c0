"""The data sets that have a name: bundled, drawn on demand, or downloaded."""
