"""Logs hold UIDs, never names, unless tracebacks are asked for."""

import faulthandler
import logging
import os

TRACEBACKS = "ORTHANC_RETINA_TRACEBACKS"  # The analyser's process learns of the option by this variable.


def log_to_stderr() -> None:
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S", level=logging.WARNING)
    for package in ("orthanc_plugin", "pipelines"):
        logging.getLogger(package).setLevel(logging.INFO)
    # Their complaints about headers quote the values. What matters of them becomes an outcome.
    for library in ("pydicom", "highdicom", "pynetdicom", "py.warnings"):
        logging.getLogger(library).setLevel(logging.CRITICAL)
    logging.captureWarnings(True)
    show_tracebacks(TRACEBACKS in os.environ)


def show_tracebacks(wanted: bool) -> None:
    """An error's message may quote a header. A crash in native code gets the traceback of each thread."""
    if wanted:
        os.environ[TRACEBACKS] = "1"
        logging.getLogger("orthanc_plugin").setLevel(logging.DEBUG)
        faulthandler.enable()
