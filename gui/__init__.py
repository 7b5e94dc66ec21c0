"""The pyconv desktop app: train a network on your images, and see the sum behind any pixel."""
