"""Ownership of shared studies, local replicas and merging."""
