"""Propagation of masks through videos and volumes."""
