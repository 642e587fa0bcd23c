"""The evented state that all docks of one viewer share. No module here imports Qt."""
