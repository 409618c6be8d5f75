"""Arrays in, findings out. Nothing here knows of DICOM or Orthanc."""
