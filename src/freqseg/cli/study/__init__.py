"""Commands that modify or export a study."""
