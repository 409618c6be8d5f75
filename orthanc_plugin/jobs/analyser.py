"""Images are analysed in a child process, so that one that crashes or hangs it takes nothing else along."""

import logging
import select
import subprocess
import sys
import time
from pathlib import Path

from pydantic import BaseModel

from dicom_io.stored.look import Likeness, Look
from dicom_io.write.origin import History
from orthanc_plugin.config.methods import Methods
from orthanc_plugin.errors import CannotRun, Outage
from orthanc_plugin.processes import child, stop
from pipelines.model.scan import Kind

log = logging.getLogger(__name__)

START_S = 600  # CUDA's first start can take minutes.
PARTING_S = 0.5


class Request(BaseModel):
    files: list[Path]
    out: Path
    vouched: Kind | None = None
    history: History = History()
    earlier: Look | None = None  # With this, the files are only compared with it.


class Answer(BaseModel):
    provider: str | None = None
    likeness: Likeness | None = None
    trouble: str | None = None  # This is a fault of the installation, and not of the image.
    gpu_failed: bool = False  # The CPU took over, and the results are saved.


class Crashed(Exception):
    """The process died or hung over an image."""


class Analyser:
    def __init__(self, settings: Methods, timeout_seconds: float) -> None:
        self.settings, self.timeout_seconds = settings, timeout_seconds
        self.provider = ""
        self.launch()

    def launch(self) -> None:
        methods = self.settings.model_dump_json(include=set(Methods.model_fields))
        # -P: a folder named `pipelines` in the working directory is not ours.
        command = [sys.executable, "-P", "-m", "orthanc_plugin.jobs.analyser_process", methods]
        self.process = child(command, "KILL", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.is_ready = False

    def await_ready(self) -> None:
        """Waits until the process has loaded its models, and first starts it again if it has died."""
        if self.is_ready and self.process.poll() is not None:
            self.restart()
        if not self.is_ready:
            answer = self.answer_within(START_S) or Answer(trouble="The analyser could not start; the log says why.")
            if answer.trouble:
                self.restart()
                raise CannotRun(answer.trouble)
            self.provider, self.is_ready = str(answer.provider), True

    def analyze(self, request: Request) -> Answer:
        assert self.process.stdin
        try:
            print(request.model_dump_json(), file=self.process.stdin, flush=True)
        except BrokenPipeError:
            raise Outage("The analyser is starting again.") from None
        if (answer := self.answer_within(self.timeout_seconds)) is None:
            time.sleep(PARTING_S)  # If the whole server is going down, the image is not to blame.
            status = self.process.poll()
            self.restart()
            if status is None:
                raise Crashed(f"The analysis did not end within {self.timeout_seconds:g} s (jobs.timeout_seconds).")
            raise Crashed(f"The analysis crashed, or ran out of memory (status {status}).")
        if answer.gpu_failed:  # After some errors a GPU works again only in a new process.
            log.warning("The analyser is started again, since its GPU failed")
            self.restart()
        if answer.trouble:
            raise Outage(answer.trouble)
        return answer

    def answer_within(self, seconds: float) -> Answer | None:
        assert self.process.stdout
        answered, _, _ = select.select([self.process.stdout], [], [], seconds)
        line = self.process.stdout.readline() if answered else ""
        return Answer.model_validate_json(line) if line.endswith("\n") else None

    def restart(self) -> None:
        self.close()
        self.launch()

    def close(self) -> None:
        stop(self.process, 0)
