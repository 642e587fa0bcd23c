"""The widgets that several docks share."""
