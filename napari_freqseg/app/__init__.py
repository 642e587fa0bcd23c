"""The `freqseg` entry point, the launcher and the desktop shortcut."""
