"""The widgets of the Review dock."""
