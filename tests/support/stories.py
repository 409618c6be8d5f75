"""What happens to an image after its analysis, step by step, and what a PACS should then show of it.

A part of the server may be killed at any moment, so each step is tried until it has been taken.
"""

import contextlib
import sqlite3
from dataclasses import dataclass, field

import httpx
from pydicom import uid

from tests.support.hospital import reencoded, rejection_note, store
from tests.support.instances import changed
from tests.support.server import until

PATIENCE_S = 1800
STORIES = (
    ("accept", "resend_lossy", "echo", "delete"),
    ("reject_findings", "delete", "echo", "come_back"),
    ("reject_eye", "correct_eye", "echo"),
    ("resend_lossless", "move", "echo"),
    ("accept", "analyse_again", "reject_findings", "resend_lossy"),
    ("delete", "echo", "correct_eye"),
    ("accept", "reject_by_note", "echo"),
    ("reject_quality", "correct_eye", "analyse_again"),
    ("delete", "export_again"),
    ("accept", "delete", "come_back", "correct_eye"),
    ("resend_lossless", "delete"),
    (),
)


def persist(attempt):
    def succeeds():
        with contextlib.suppress(httpx.HTTPError, sqlite3.Error):
            return attempt()

    return until(succeeds, PATIENCE_S)


def send(server, sender, datasets):
    """Sends as a device does: again and again until it is acknowledged."""
    for dataset in datasets:
        persist(lambda dataset=dataset: store(server, dataset, sender))


@dataclass
class Story:
    server: object
    pacs: object
    images: list  # They are as they should now be: one image, or the B-scans of one volume.
    steps: list
    verdict: str | None = None
    is_shown: bool = True  # This is whether the PACS should show a report of it.
    is_here: bool = True
    is_as_sent: bool = True
    reason: str = ""
    taken: list = field(default_factory=list)

    def expected(self):
        image = self.images[0]
        return [(image.StudyInstanceUID, image.PatientID, image.ImageLaterality, self.verdict)] * self.is_shown

    def go_on(self):
        self.taken.append(step := self.steps.pop(0))
        getattr(self, step)()

    def job(self, columns):
        """Returns these columns of the image's current job, if it has one with a report."""
        image = self.images[0]
        return self.server.query(
            f"select {columns} from jobs where state = 'DONE' and report_uid is not null "
            f"and series_uid = '{image.SeriesInstanceUID}' and patient_id = '{image.PatientID}'"
        )

    def review(self, verdict, reason=""):
        def attempt():
            count = "(select count(*) from reviews where reviews.report_uid = jobs.report_uid)"
            ((job, given, seen),) = self.job(f"id, verdict, {count}")
            form = {"verdict": verdict, "reason": reason, "seen": seen}
            return given == verdict or self.server.http.post(f"/retina/results/{job}/review", data=form).is_redirect

        persist(attempt)
        self.verdict, self.reason = verdict, reason

    def accept(self):
        self.review("accepted")

    def reject_findings(self):
        self.review("rejected", "missed_lesion")

    def reject_eye(self):
        self.review("rejected", "wrong_eye")

    def reject_quality(self):
        self.review("rejected", "quality")

    def analyse_again(self):
        ((job,),) = persist(lambda: self.job("id"))
        persist(lambda: self.server.http.post(f"/retina/jobs/{job}/again").is_redirect)

    def resend_lossless(self):
        send(self.server, "PACS", [reencoded(changed(image, IssuerOfPatientID="H")) for image in self.images])

    def resend_lossy(self):
        send(self.server, "PACS", [reencoded(image, "--encode-baseline") for image in self.images])

    def echo(self):
        send(self.server, "PACS", self.pacs.held(self.images[0]))

    def delete(self):
        image = self.images[0]
        query = {"Level": "Study", "Query": {"StudyInstanceUID": image.StudyInstanceUID, "PatientID": image.PatientID}}

        def attempt():
            for study in (found := self.server.http.post("/tools/find", json=query).raise_for_status().json()):
                self.server.http.delete(f"/studies/{study}")
            return not found

        persist(attempt)
        self.is_here = False

    def come_back(self):
        self.echo()
        send(self.server, "CAMERA1", self.images)
        self.is_here = True

    def correct_eye(self):
        """A rejection for quality carries over, and the new report then stays here."""
        other = "L" if self.images[0].ImageLaterality == "R" else "R"
        corrected = [changed(image, ImageLaterality=other) for image in self.images]
        self.replace(corrected, "PACS" if self.is_here else "OCT1")
        if self.reason == "quality":
            self.verdict, self.is_shown = "rejected", False

    def move(self):
        """The camera sends it again under the right patient, and staff delete the wrong one."""
        moved = [changed(image, PatientID="Moved") for image in self.images]
        send(self.server, "CAMERA1", moved)
        self.delete()
        self.images, self.verdict, self.is_here, self.is_as_sent = moved, None, True, False

    def export_again(self):
        """Only the pixels tell that this is the deleted image, under another patient."""
        anew = {
            "PatientID": "Exported",
            "StudyInstanceUID": uid.generate_uid(),
            "SeriesInstanceUID": uid.generate_uid(),
        }
        self.replace([changed(image, SOPInstanceUID=uid.generate_uid(), **anew) for image in self.images], "CAMERA1")

    def replace(self, images, sender):
        send(self.server, sender, images)
        self.images, self.verdict, self.is_here, self.is_as_sent = images, None, True, False

    def reject_by_note(self):
        send(self.server, "PACS", [rejection_note(self.images)])
        self.verdict, self.is_shown, self.is_as_sent = None, False, False
