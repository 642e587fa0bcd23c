"""Perceptual hashes and the search for near-duplicate images."""
