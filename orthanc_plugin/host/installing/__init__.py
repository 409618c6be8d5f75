"""Adding our script to a hospital's Orthanc."""
