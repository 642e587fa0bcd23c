"""The widgets of the Segment dock."""
