"""The networks: tensors in, tensors out. Their configs and the registry load no torch."""
