"""Two photographs of one eye, laid over each other, and what changed between them."""
