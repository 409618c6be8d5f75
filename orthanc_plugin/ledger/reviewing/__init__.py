"""Reviewers' verdicts, and how they outlast a report."""
