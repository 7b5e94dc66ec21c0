"""Training and evaluation: objectives, single steps and the loop."""
