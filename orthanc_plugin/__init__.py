"""The application: commands, settings, the Orthanc script and the worker."""
