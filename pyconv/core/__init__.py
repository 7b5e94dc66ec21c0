"""What every model is made of: layers, their graph, and its weights."""
