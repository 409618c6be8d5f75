"""What Orthanc loads. It runs in the system's Python, so it uses the standard library only."""
