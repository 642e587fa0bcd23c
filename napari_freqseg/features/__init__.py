"""One package per dock. The packages do not import each other."""
