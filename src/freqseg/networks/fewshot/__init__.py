"""A small head on frozen features, which trains in seconds from a few masks."""
