"""The thresholds of each pipeline, from validation data."""
