"""What the views show of a model and its data: activations, gradients, scores and statistics."""
