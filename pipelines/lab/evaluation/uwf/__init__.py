"""Figures and thresholds of the ultra-widefield pipeline."""
