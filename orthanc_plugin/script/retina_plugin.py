"""The file that Orthanc's PythonScript names. The package and its settings, retina_plugin.json, stand beside it."""

import importlib

importlib.import_module("retina_script.routes")
