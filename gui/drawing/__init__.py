"""Colours, heat maps, numbers and icons: how the views look."""
