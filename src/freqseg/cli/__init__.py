"""The `freqseg` command. A command module imports the library only when its command runs."""
