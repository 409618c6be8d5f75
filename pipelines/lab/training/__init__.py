"""Networks, their training and their export. The only package that imports torch."""
