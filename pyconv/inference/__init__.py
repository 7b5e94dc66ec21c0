"""Prediction for arrays and image files, with the checks of their input."""
