"""What a hospital's staff, archives and clocks do to a server, and what a PACS then shows."""

import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pydicom
from highdicom import ko
from pydicom import uid
from pydicom.sr.coding import Code

from dicom_io.origin import patient_and_study
from dicom_io.read_back import Report
from dicom_io.sr import as_evidence
from orthanc_plugin.demo import synthetic
from tests.support.instances import tomography
from tests.support.peers import DCMTK
from tests.support.server import until

YEAR_S = 366 * 86400
ACCOUNT = "ada", "a"
SENDERS = ("STORESCU", "CAMERA", "PACS")
STAFF = '[[user]]\nname = "ada"\nfull_name = "Silva^Ada"\npassword = "a"\nrole = "administrator"\n'
STAFF += "".join(f'[[sender]]\naet = "{title}"\nhost = "127.0.0.1"\n' for title in SENDERS)
B_SCANS = synthetic.volume(3)


class Clock:
    """That of the processes which get its `env`. Orthanc keeps the true time."""

    def __init__(self, folder):
        self.file = folder / "clock"
        path = [str(Path(__file__).with_name("wrong_clock")), *filter(None, [os.environ.get("PYTHONPATH")])]
        self.env = {"CLOCK_OFFSET": str(self.file), "PYTHONPATH": os.pathsep.join(path)}
        self.set(0)

    def set(self, offset_s):
        (partial := self.file.with_suffix(".partial")).write_text(str(offset_s))
        partial.replace(self.file)


def unlike_any_other(frames, rng=None):
    """The same pixels under two patients are evidence of a correction, so each image needs some of its own."""
    frames = frames.copy()
    frames[:, 0, :32] = (rng or np.random.default_rng()).integers(0, 16, frames[:, 0, :32].shape)
    return frames


def scan(**attributes):
    return tomography(unlike_any_other(B_SCANS), **attributes)


def reencoded(dataset, *options):
    """By DCMTK, under the same UID; to JPEG without loss, unless the options say otherwise."""
    with tempfile.TemporaryDirectory() as folder:
        dataset.save_as(f"{folder}/in", enforce_file_format=True)
        subprocess.run([DCMTK / "dcmcjpeg", "--uid-never", *options, "in", "out"], cwd=folder, check=True)
        return pydicom.dcmread(f"{folder}/out")


def rejection_note(images, title="113038"):
    cited = [as_evidence(image) for image in images]
    selection = ko.KeyObjectSelection(Code(title, "DCM", "Rejected"), cited)
    note = ko.KeyObjectSelectionDocument(cited, selection, uid.generate_uid(), 77, uid.generate_uid(), 1, "A PACS")
    note.update(patient_and_study(images[0]))
    return note


def review(server, dataset, verdict, reason="", comment=""):
    """Once it is stored and sent. Gives its SR."""
    before, job = reviews_in(server.objects(dataset)), server.row(dataset)["id"]
    ((seen,),) = server.query(f"select count(*) from reviews join jobs using (report_uid) where id = '{job}'")
    form = {"verdict": verdict, "reason": reason, "comment": comment, "seen": seen}
    assert server.http.post(f"/retina/results/{job}/review", data=form).status_code == 303
    (given,) = until(lambda: [found for found in reviews_in(server.objects(dataset)) if found not in before])
    at_rest(server)
    return given


def reviews_in(datasets):
    return [dataset for dataset in datasets if dataset.SeriesNumber == 9006]


def delete_study(server, dataset):
    for study in server.ids(dataset, "Study"):
        server.http.delete(f"/studies/{study}").raise_for_status()


def is_at_rest(server):
    """Whether the ledger knows each of Orthanc's files, and has nothing left to do about any."""
    held = {(found["ID"], found["FileUuid"]) for found in server.http.get("/instances?expand").json()}
    ((under_way,),) = server.query(
        "select (select count(*) from jobs where state in ('OPEN', 'STALE', 'REMOVED') or is_resent)"
        " + (select count(*) from deliveries where progress = 'WAITING')"
        " + (select count(*) from instances where asked or role = 'EXPIRED')"
        " + (select count(*) from reviews where not is_stored)"
    )
    return not under_way and held == set(server.query("select id, file_uuid from instances"))


def at_rest(server):
    until(lambda: is_at_rest(server) and is_at_rest(server))


def hidden_among(datasets):
    """The UIDs that an archive with IOCM hides."""
    items = (item for note in datasets if note.Modality == "KO" for item in note.ContentSequence)
    return {item.ReferencedSOPSequence[0].ReferencedSOPInstanceUID for item in items if "ReferencedSOPSequence" in item}


def shown(datasets):
    """Each report that an archive with these objects shows: its patient, its eye and its last verdict."""
    hidden = hidden_among(datasets)
    visible = [Report(found) for found in datasets if found.Modality == "SR" and found.SOPInstanceUID not in hidden]
    by_age = sorted((report for report in visible if report.verdict), key=lambda report: len(report.predecessors))
    verdicts = {report.predecessors[0]: report.verdict for report in by_age}
    reports = (report for report in visible if not report.predecessors)
    return sorted(((report.dataset.PatientID, report.eye, verdicts.get(report.uid)) for report in reports), key=repr)
