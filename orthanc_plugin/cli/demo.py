"""`demo`."""

import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

from pydicom import Dataset

from dicom_io.header import text
from dicom_io.read import Unreadable
from dicom_io.recognise import is_own_result
from orthanc_plugin.cli.console import console, progress_bar
from orthanc_plugin.cli.serve import serving, stay_up
from orthanc_plugin.cli.summary import exit_status, print_summary
from orthanc_plugin.config import Settings
from orthanc_plugin.demo.samples import SAMPLES
from orthanc_plugin.demo.sender import send
from orthanc_plugin.host.service import Service
from orthanc_plugin.inputs import find_inputs
from orthanc_plugin.jobs.orthanc import Orthanc, Stored
from orthanc_plugin.ledger.ledger import Ledger
from orthanc_plugin.results import Result, refused
from orthanc_plugin.web.ohif import link
from pipelines.types import Kind, Unsupported

QUIET_SECONDS = 3  # we send each volume without a pause
Source = tuple[str, Callable[[], list[Dataset]]]


def run(paths: list[Path], pictures: Kind | None, once: bool, settings: Settings) -> int:
    sources = (
        [(source.name, source.read) for source in find_inputs(paths, pictures)] if paths else list(SAMPLES.items())
    )
    settings = settings.model_copy(update={"jobs": settings.jobs.model_copy(update={"quiet_seconds": QUIET_SECONDS})})
    status = 2  # if it is stopped before the findings
    with tempfile.TemporaryDirectory(prefix="orthanc-retina-") as folder, serving(Path(folder), settings) as service:
        results = send_and_wait(sources, service)
        print_summary(results)
        for name, result in results:
            if result.study_uid and (series := result.series.get("seg.dcm") or result.series.get("sr.dcm")):
                console.print(f"{name}\n  {link(service.url, result.study_uid, series)}", soft_wrap=True)
        status = exit_status(results)
        if not once:
            stay_up(service)
    return status


def send_and_wait(sources: Iterable[Source], service: Service) -> list[tuple[str, Result]]:
    orthanc, ledger = Orthanc(service.url), Ledger(service.folder.ledger)
    results = []
    with progress_bar() as bar:
        for name, read in bar.track(sources, description="Sending and analysing"):
            try:
                datasets = read()
                if is_own_result(datasets[0]):
                    raise Unsupported("This is a result of this software.")
                before = held(uid := text(datasets[-1], "SOPInstanceUID"), orthanc)
                send(datasets, service.settings.server.dicom_port)
            except (Unsupported, Unreadable) as reason:
                results.append((name, refused(reason)))
                continue
            stored = (held(uid, orthanc) - before).pop()  # one UID can stand under two patients
            while not (result := outcome_of(uid, stored, ledger)):
                service.supervise(0.25)
            results.append((name, result))
    return results


def outcome_of(uid: str, stored: Stored, ledger: Ledger) -> Result | None:
    results = ledger.results_of(stored.id, stored.file_uuid)
    return next((result for result in results if uid in result.source_uids or len(results) == 1), None)


def held(uid: str, orthanc: Orthanc) -> set[Stored]:
    return {stored for instance_id in orthanc.find(uid) if (stored := orthanc.instance(instance_id))}
