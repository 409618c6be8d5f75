"""The three methods of finding foci."""
