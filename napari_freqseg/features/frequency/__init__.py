"""Spectra, network maps and frequency sensitivity. Nothing here changes a mask."""
