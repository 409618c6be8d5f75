"""The `orthanc-retina` command."""
