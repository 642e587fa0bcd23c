"""The napari layers that display the active case."""
