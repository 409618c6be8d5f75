"""Measures the shipped methods on the data sets. It needs no torch."""
