"""Checking and exporting what was stored."""
