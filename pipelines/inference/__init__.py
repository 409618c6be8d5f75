"""Running the ONNX models: their manifest, the devices, tiles and batches. Nothing here knows of eyes."""
