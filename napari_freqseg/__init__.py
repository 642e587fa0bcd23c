"""The napari plugin of FreqSeg: docks, layers, key bindings and readers. Never imports torch."""
