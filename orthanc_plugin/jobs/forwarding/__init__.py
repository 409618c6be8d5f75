"""Sending results on to other archives."""
