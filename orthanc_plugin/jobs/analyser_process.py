"""The child of `analyser`. It takes a request on each line of its input, and answers each with a line."""

import logging
import os
import signal
import sys
from typing import Any, TextIO

from dicom_io.files import parse
from dicom_io.read.limits import Unreadable
from dicom_io.read.recognise import order_of
from dicom_io.stored.look import LOOK_FILE, likeness_of
from orthanc_plugin.analysis import analyze, load_models
from orthanc_plugin.config.methods import Methods
from orthanc_plugin.errors import CannotRun
from orthanc_plugin.jobs.analyser import Answer, Request
from orthanc_plugin.logs import log_to_stderr
from orthanc_plugin.report.results import Analysis, refused
from pipelines.inference.heap import share_memory
from pipelines.inference.manifest import ModelError
from pipelines.inference.models import Models

log = logging.getLogger("orthanc_plugin.jobs.analyser_process")  # When it runs, its own name is `__main__`.


def analysis_of(request: Request, models: Models, settings: Methods) -> Analysis:
    try:
        datasets = sorted(map(parse, request.files), key=order_of)
    except Unreadable as reason:
        log.debug("Reading a job's files failed", exc_info=True)
        return Analysis(refused(reason))
    extras = ["picture.jpg", LOOK_FILE, *settings.report.extras]
    return analyze(datasets, models, settings.methods, request.vouched, request.history, extras, settings.limits)


def save_analysis(request: Request, models: Models, settings: Methods) -> str | None:
    """Gives the provider that the networks ran on, if the image got so far."""
    (analysis := analysis_of(request, models, settings)).save(request.out)
    return analysis.result.provider


def serve(settings: Methods, answers: TextIO) -> None:
    def answer(**fields: Any) -> None:
        print(Answer(**fields).model_dump_json(), file=answers, flush=True)

    try:
        models = load_models(settings)
    except (CannotRun, ModelError, OSError) as error:
        return answer(trouble=str(error))
    answer(provider=models.provider)
    for line in sys.stdin:
        request = Request.model_validate_json(line)
        if request.earlier:
            answer(likeness=likeness_of(request.files, request.earlier))
            continue
        try:
            answer(gpu_failed=save_analysis(request, models, settings) not in (None, models.provider))
        except OSError as error:
            answer(trouble=f"Results cannot be saved in the data folder: {error.strerror}.")
    return None


def main() -> None:
    for signal_number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):  # These reach the parent too, which ends us.
        signal.signal(signal_number, signal.SIG_IGN)
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # What libraries print must not pass for an answer.
    log_to_stderr()
    share_memory()
    serve(Methods.model_validate_json(sys.argv[1]), answers)


if __name__ == "__main__":
    main()
