"""Arrays in, findings out. Nothing here knows of DICOM or Orthanc."""

import os

# Unless this is set before it loads, onnxruntime sends usage data to its makers.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
