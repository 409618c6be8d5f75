"""The recipes for wide fields."""
