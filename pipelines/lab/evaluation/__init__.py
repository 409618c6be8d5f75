"""Data sets, metrics and the choice of thresholds. Needs no torch."""
