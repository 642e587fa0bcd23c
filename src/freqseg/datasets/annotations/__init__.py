"""Readers for the annotation files of other tools, and their conversion to masks."""
