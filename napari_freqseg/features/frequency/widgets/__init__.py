"""The Qt widgets of the Frequency dock. All but `dock` are imported when it is first painted."""
