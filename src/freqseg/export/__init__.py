"""Studies written out for other tools, one module for each format."""
