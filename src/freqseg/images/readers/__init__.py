"""One `ImageReader` per file format. `freqseg.images.sources.READERS` registers them."""
