"""What is read from objects that an archive holds: our own results, and copies of their images."""
