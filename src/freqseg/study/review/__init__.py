"""Mask revisions, predictions, review decisions and the status derived from them."""
