"""The Exporter base class, its registry, and one module per format."""
