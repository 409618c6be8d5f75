"""What becomes of results when their images change or go."""
