"""Updating a model from each sign-off, for a new task or to adapt the selected model."""
