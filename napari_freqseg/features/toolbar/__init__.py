"""The toolbar that is visible beside every dock, and the scale bar."""
