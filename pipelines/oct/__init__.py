"""Optical coherence tomography."""
