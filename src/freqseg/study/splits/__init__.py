"""Leakage groups and the stored assignment of cases to splits and folds."""
