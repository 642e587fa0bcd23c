"""Recipes, training data, augmentation and the training loop."""
