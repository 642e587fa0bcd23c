"""Device selection, and optimisation of a network for inference on one device."""
