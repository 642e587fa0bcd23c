"""Commands that score, measure and report."""
