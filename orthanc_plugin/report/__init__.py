"""A result, and the pictures and the page that show it."""
