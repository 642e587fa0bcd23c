"""The operations behind the docks and key bindings. No module here imports Qt."""
