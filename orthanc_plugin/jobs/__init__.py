"""Watching Orthanc, and the worker."""
