"""The record of what was received and what became of it."""
