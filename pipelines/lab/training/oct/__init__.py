"""The recipes for OCT."""
