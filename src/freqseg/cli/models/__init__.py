"""Commands that list, run and train models."""
