"""Widgets of the gallery and the table of results."""
