"""The Review dock: the case list, decisions, history, measurements and study operations."""
