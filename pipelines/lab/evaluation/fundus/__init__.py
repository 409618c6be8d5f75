"""Thresholds and figures of the fundus pipeline. A refused image scores as one with no lesion."""
