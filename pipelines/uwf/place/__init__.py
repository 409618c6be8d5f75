"""Where the retina is in a wide field, and how large."""
