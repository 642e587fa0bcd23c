"""Mask correction. The toolbox outlives the Correct dock, so its keys work with the dock closed."""
