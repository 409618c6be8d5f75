"""What Orthanc loads. It runs in the system's Python, so it uses the standard library only.

It is copied as the package `retina_script`, a name that no script of a hospital's has, so its imports are relative.
Callbacks run on a 100 KiB stack, where an import can crash Orthanc: import only at load time.
"""
