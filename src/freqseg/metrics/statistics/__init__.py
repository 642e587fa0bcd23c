"""Confidence intervals, agreement, correlation and significance tests."""
