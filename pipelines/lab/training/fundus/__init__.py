"""The recipes for fundus photographs."""
