"""A model is a folder with a card and its weights."""
