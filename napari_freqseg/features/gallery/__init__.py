"""Reviewing many cases at once: the gallery and the table of results."""
