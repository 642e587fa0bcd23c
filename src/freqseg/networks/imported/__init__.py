"""Adapters for networks that other tools trained."""
