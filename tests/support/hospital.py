"""What a hospital's staff, archives and clocks do to a server, and what a PACS then shows."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pydicom
from highdicom import ko
from pydicom import uid
from pydicom.sr.coding import Code

from dicom_io.stored.read_back import Report
from dicom_io.write.origin import patient_and_study
from dicom_io.write.sr import as_evidence
from orthanc_plugin.demo import synthetic
from tests.support.instances import tomography
from tests.support.peers import DCMTK, storescu
from tests.support.server import until


def sender_section(title):
    return f'[[sender]]\naet = "{title}"\nhost = "127.0.0.1"\n'


YEAR_S = 366 * 86400
ACCOUNT = "ada", "a"
STAFF = '[[user]]\nname = "ada"\nfull_name = "Silva^Ada"\npassword = "a"\nrole = "administrator"\n'
STAFF += "".join(map(sender_section, ("STORESCU", "CAMERA", "PACS")))
B_SCANS = synthetic.volume(3)
# Such an image is analysed only if a rule vouches for its sender.
AS_CAPTURE = {"SOPClassUID": uid.MultiFrameGrayscaleByteSecondaryCaptureImageStorage, "Modality": "OT"}
PROPOSED = {uid.JPEGBaseline8Bit: "--propose-jpeg8", uid.JPEGLosslessSV1: "--propose-lossless"}


class Clock:
    """The clock of the processes that get its `env`. Orthanc keeps the true time."""

    def __init__(self, folder):
        self.file = folder / "clock"
        path = [str(Path(__file__).with_name("wrong_clock")), *filter(None, [os.environ.get("PYTHONPATH")])]
        self.env = {"CLOCK_OFFSET": str(self.file), "PYTHONPATH": os.pathsep.join(path)}
        self.set(0)

    def set(self, offset_s):
        self.offset_s = offset_s
        (partial := self.file.with_suffix(".partial")).write_text(str(offset_s))
        partial.replace(self.file)


def restart(server, meanwhile=lambda: None):
    server.kill()
    meanwhile()
    server.launch().await_ready()


def let_days_pass(server, clock, days):
    """Moves time on, as if the server had run for so long."""
    clock.set(clock.offset_s + days * 86400)
    server.query(f"update cursors set position = position + {round(days * 86400_000)} where name = 'steady clock'")


def restore_ledger(server, backup):
    for path in server.data.glob("ledger.sqlite*"):
        path.unlink()
    shutil.copy(backup, server.data / "ledger.sqlite")


def store(server, dataset, sender):
    """Sends an instance in the encoding that it has, and returns whether it was acknowledged."""
    proposed = PROPOSED.get(dataset.file_meta.TransferSyntaxUID, "--propose-little")
    return storescu(server.dicom_port, sender, [dataset], proposed)


def unlike_any_other(frames):
    """The same pixels under two patients are evidence of a correction, so each image needs some of its own."""
    frames = frames.copy()
    frames[:, 0, :32] = np.random.default_rng().integers(0, 16, frames[:, 0, :32].shape)
    return frames


def scan(**attributes):
    return tomography(unlike_any_other(B_SCANS), **attributes)


def reencoded(dataset, *options):
    """Re-encodes an image with DCMTK under the same UID: to lossless JPEG, unless the options say otherwise."""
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
    """Reviews an image's result, waits until the review is stored and sent, and returns its SR."""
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
    # A review does not name an acceptance that a restored ledger has forgotten, so only their times order those two.
    reviews = [report for report in visible if report.verdict]
    by_age = sorted(reviews, key=lambda review: (len(review.predecessors), review.dataset.ObservationDateTime))
    verdicts = {report.predecessors[0]: report.verdict for report in by_age}
    reports = (report for report in visible if not report.predecessors)
    return sorted(((report.dataset.PatientID, report.eye, verdicts.get(report.uid)) for report in reports), key=repr)
