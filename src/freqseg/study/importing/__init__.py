"""Importing images, masks, group and spacing tables, and predefined splits."""
