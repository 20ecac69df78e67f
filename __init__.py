"""A streaming sentiment monitor."""
