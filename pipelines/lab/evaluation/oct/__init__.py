"""Measures the OCT methods."""
