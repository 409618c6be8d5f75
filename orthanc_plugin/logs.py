"""Logs hold UIDs, never names."""

import logging


def log_to_stderr() -> None:
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S", level=logging.WARNING)
    for package in ("orthanc_plugin", "pipelines"):
        logging.getLogger(package).setLevel(logging.INFO)
    # Their complaints about headers quote the values. What matters of them becomes an outcome.
    for library in ("pydicom", "highdicom", "pynetdicom", "py.warnings"):
        logging.getLogger(library).setLevel(logging.CRITICAL)
    logging.captureWarnings(True)
