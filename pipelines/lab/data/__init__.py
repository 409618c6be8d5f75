"""The data sets, and generated images with known answers."""
