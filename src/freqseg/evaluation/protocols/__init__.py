"""Clinical measurement protocols and their registry. They measure, and never grade."""
