"""The callables that napari.yaml names: docks, the reader and the writer."""
