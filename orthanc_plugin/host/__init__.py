"""Running Orthanc and the worker on this machine."""
