"""From files and datasets to a scan."""
