"""Grouping images by patient or video, and assigning groups to splits and folds. No SQL."""
