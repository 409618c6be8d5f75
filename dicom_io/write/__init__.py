"""Our results, reviews and withdrawals as DICOM objects."""
