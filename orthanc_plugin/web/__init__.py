"""The pages and the viewer."""
