"""The Qt widgets of the Correct dock."""
