"""The Import action: a preview of a dataset or of another tool's annotations, and its import."""
