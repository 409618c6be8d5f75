"""The `demo` command, which sends images to a temporary server."""

import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

from pydicom import Dataset

from dicom_io.header import text
from dicom_io.read.limits import Unreadable
from dicom_io.read.recognise import is_own_result
from orthanc_plugin.cli.console import console, progress_bar
from orthanc_plugin.cli.serve import announce, interruptible, stay_up
from orthanc_plugin.cli.summary import exit_status, print_summary
from orthanc_plugin.config import Jobs, Settings
from orthanc_plugin.config.access import Server
from orthanc_plugin.config.methods import Methods
from orthanc_plugin.demo.samples import SAMPLES
from orthanc_plugin.demo.sender import send
from orthanc_plugin.host.service import Service, serving
from orthanc_plugin.inputs import find_inputs
from orthanc_plugin.jobs.orthanc import Orthanc, Stored
from orthanc_plugin.ledger import jobs
from orthanc_plugin.report.results import Result, refused
from orthanc_plugin.web.ohif import link_to
from pipelines.model.scan import Kind, Unsupported

QUIET_SECONDS = 3  # We send each volume without a pause.
Source = tuple[str, Callable[[], list[Dataset]]]


def run(paths: list[Path], pictures: Kind | None, once: bool, settings: Settings) -> int:
    sources = (
        [(source.name, source.read) for source in find_inputs(paths, pictures)] if paths else list(SAMPLES.items())
    )
    status = 2  # This stands if the demo is stopped before the findings.
    scratch = tempfile.TemporaryDirectory(prefix="orthanc-retina-", ignore_cleanup_errors=True)
    with scratch as folder, interruptible(), serving(Path(folder), for_demo(settings)) as service:
        announce(service)
        results = send_and_wait(sources, service)
        print_summary(results)
        for name, result in results:
            if link := link_to(result):
                console.print(f"{name}\n  {service.url}{link}", soft_wrap=True)
        status = exit_status(results)
        if not once:
            stay_up(service)
    return status


def for_demo(settings: Settings) -> Settings:
    """A site's own file must not have samples forwarded to its PACS, or entered in its database."""
    site = settings.server
    return Settings(
        **{key: getattr(settings, key) for key in (*Methods.model_fields, "rule")},
        server=Server(http_port=site.http_port, dicom_port=site.dicom_port, plugins=site.plugins),
        jobs=Jobs(quiet_seconds=QUIET_SECONDS),
    )


def send_and_wait(sources: Iterable[Source], service: Service) -> list[tuple[str, Result]]:
    orthanc, ledger = service.worker.orthanc, service.worker.ledger
    results = []
    with progress_bar() as bar:
        for name, read in bar.track(sources, description="Sending and analysing"):
            try:
                datasets = read()
                if is_own_result(datasets[0]):
                    raise Unsupported("This is a result of this software.")
                before = copies_of(uid := text(datasets[-1], "SOPInstanceUID"), orthanc)
                send(datasets, service.worker.settings.server.dicom_port)
            except (Unsupported, Unreadable) as reason:
                results.append((name, refused(reason)))
                continue
            stored = (copies_of(uid, orthanc) - before).pop()  # One UID can stand under two patients.
            while not (result := ledger.read(jobs.result_of, stored.id, stored.file_uuid)):
                service.supervise(0.25)
            results.append((name, result))
    return results


def copies_of(uid: str, orthanc: Orthanc) -> set[Stored]:
    return {stored for instance_id in orthanc.find(uid) if (stored := orthanc.instance(instance_id))}
