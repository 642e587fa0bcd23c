"""Corrections from clicks, strokes and boxes."""
