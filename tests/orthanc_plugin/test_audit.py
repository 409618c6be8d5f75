"""`verify` and `export` on folders, and what a report says of itself."""

import csv
import io
import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pydicom
import pytest

from dicom_io.files import parse
from dicom_io.provenance import digest_of_content
from dicom_io.stored.read_back import Report
from dicom_io.write.review import Verdict, review_report
from orthanc_plugin.audit.export import cell
from orthanc_plugin.audit.holdings import in_folders
from orthanc_plugin.audit.records import from_folders
from orthanc_plugin.audit.verify import verify
from orthanc_plugin.demo import synthetic
from orthanc_plugin.demo.samples import SAMPLES
from tests.support.instances import changed, coded, fresh, photograph, single_b_scans
from tests.support.objects import items_named, texts
from tests.support.peers import DCMTK
from tests.support.server import results_in, run

JAVA_OPTIONS = [
    "-XX:TieredStopAtLevel=1",
    *(f"-Djdk.xml.xpath{name}Limit=0" for name in ("ExprGrp", "ExprOp", "TotalOp")),
]


@pytest.fixture(scope="module")
def analysed(tmp_path_factory, sample_photograph):
    folder = tmp_path_factory.mktemp("audit")
    (folder / "in").mkdir()
    device = {"Manufacturer": "Cámara", "ManufacturerModelName": "X1", "AcquisitionDateTime": "20240305101500"}
    sources = {
        "fundus": fresh(sample_photograph, **device, StudyDate="20240305", PatientBirthDate="19500101"),
        "raster": SAMPLES["Synthetic OCT volume"]()[0],
        "wide": SAMPLES["Synthetic ultra-widefield image"]()[0],
        "dark": photograph(StudyDate="20240401"),
        "angiogram": photograph(SeriesDescription="FA", StudyDate="20240402"),
        **{f"single{n}": b_scan for n, b_scan in enumerate(single_b_scans(synthetic.volume(2)[:, :-1, :-1]))},
    }
    for name, source in sources.items():
        source.save_as(folder / f"in/{name}.dcm", enforce_file_format=True)
    assert run("analyze", "in", "--out", "out", cwd=folder).returncode == 0
    return folder


@pytest.fixture
def case(analysed, tmp_path):
    """Copies the photograph and its results."""
    (tmp_path / "in").mkdir()
    shutil.copy(analysed / "in/fundus.dcm", tmp_path / "in")
    return shutil.copytree(next(analysed.glob("out/in_fundus*")), tmp_path / "out/one")


def edit(path, change):
    change(dataset := pydicom.dcmread(path))
    dataset.save_as(path)


def setting(name, part, **attributes):
    return lambda case: edit(case / name, lambda dataset: part(dataset).update(attributes))


def forge(name, value):
    """Changes a number and writes the report's own digest anew, so that only recomputing can tell."""

    def change(report):
        measured = next(items_named(report, name)).MeasuredValueSequence[0]
        measured.NumericValue = measured.FloatingPointValue = value
        next(items_named(report, "SHA-256 of this report")).TextValue = digest_of_content(report.ContentSequence)

    return lambda case: edit(case / "sr.dcm", change)


def forge_triage(case):
    def change(report):
        next(items_named(report, "Triage")).ConceptCodeSequence[0].CodeValue = "ROUTINE"
        next(items_named(report, "SHA-256 of this report")).TextValue = digest_of_content(report.ContentSequence)

    edit(case / "sr.dcm", change)


def shift_pixels(dataset):
    dataset.PixelData = np.roll(np.frombuffer(dataset.PixelData, np.uint8), 1).tobytes()


def add_a_lesion(seg):
    seg.PixelData = b"\x01" + seg.PixelData[1:]


def swap_source(case, **attributes):
    path = case.parents[1] / "in/fundus.dcm"
    changed(pydicom.dcmread(path), **attributes).save_as(path)


def test_untouched_results_agree_and_what_was_not_recomputed_is_listed(analysed):
    done = run("verify", analysed / "out")
    assert (done.returncode, done.stdout.count(": agrees")) == (0, 5), done.stdout
    unchecked = " ".join(re.findall("Not recomputed: .*", done.stdout))
    assert all(words in unchecked for words in ("score", "subfield thickness", "inner retina"))
    assert not re.findall(
        r"number of lesions|, area|temporal \(lesions|posterior pole|nearest|gradable|not at hand",
        unchecked.replace("subfield", ""),
    )


def test_the_numbers_can_be_recomputed_without_the_images(analysed, tmp_path):
    shutil.copytree(analysed / "out", tmp_path / "out")
    alone, beside = (list(verify(in_folders([folder / "out"]), None)) for folder in (tmp_path, analysed))
    assert [(verdict.agreed, verdict.differences) for verdict in alone] == [(verdict.agreed, []) for verdict in beside]
    assert all("not at hand" in verdict.unchecked[0] for verdict in alone)


@pytest.mark.parametrize(
    ("tamper", "difference"),
    [
        (forge("Number of lesions", 3), "Hard exudate, number of lesions (lesions): the report says 3"),
        (forge("Area", 0.5), "area (square millimeter): the report says 0.5"),
        (forge("Superior nasal", 99), "superior nasal (lesions): the report says 99"),
        (forge_triage, "Its triage does not follow from its findings"),
        (forge("Vertical Pixel Spacing", 0.01), "another geometry"),
        (
            lambda case: edit(
                case / "sr.dcm", lambda sr: setattr(next(items_named(sr, "Summary")), "TextValue", "Fine.")
            ),
            "content was changed",
        ),
        (lambda case: edit(case / "seg.dcm", add_a_lesion), "number of lesions (lesions): the report says"),
        (lambda case: edit(case / "seg.dcm", shift_pixels), "masks of its lesions were changed"),
        (lambda case: edit(case / "anatomy.dcm", add_a_lesion), "masks of its anatomy were changed"),
        (lambda case: edit(case.parents[1] / "in/fundus.dcm", shift_pixels), "other pixels"),
        (lambda case: swap_source(case, SOPInstanceUID="1.2.3"), "another has taken its place"),
        (lambda case: swap_source(case, PatientID="other"), "another patient"),
        (lambda case: swap_source(case, PatientBirthDate="19990101"), "another patient"),
        (setting("sr.dcm", lambda sr: sr, PatientName="Other"), "another patient"),
        (setting("sr.dcm", lambda sr: sr, VerificationFlag="VERIFIED"), "claims to be verified"),
        (setting("sr.dcm", lambda sr: sr, SeriesDescription="AI report, left eye"), "names another eye"),
        (
            setting(
                "sr.dcm", lambda sr: next(items_named(sr, "Area")).MeasuredValueSequence[0], FloatingPointValue=9.0
            ),
            "content was changed",
        ),
        (
            setting("sr.dcm", lambda sr: next(items_named(sr, "Finding")).ConceptCodeSequence[0], CodeMeaning="Drusen"),
            "content was changed",
        ),
        (
            setting("seg.dcm", lambda seg: seg.SegmentSequence[0].SegmentedPropertyTypeCodeSequence[0], CodeValue="1"),
            "another code",
        ),
        (lambda case: swap_source(case, ImageLaterality="L"), "another eye"),
        (lambda case: (case / "seg.dcm").unlink(), "seg.dcm is missing"),
        (lambda case: (case / "sr.dcm").unlink(), "its report is missing"),
        (lambda case: (case / "sr.dcm").write_bytes(b"gone"), "damaged"),
        (lambda case: (case / "seg.dcm").write_bytes((case / "seg.dcm").read_bytes()[:-5000]), "cannot be read"),
        (
            lambda case: (case / "result.json").write_text(
                (case / "result.json").read_text().replace('"count": ', '"count": 1', 1)
            ),
            "result.json gives",
        ),
    ],
)
def test_tampering_is_caught(case, tamper, difference):
    tamper(case)
    assert difference in " ".join(
        words for verdict in verify(in_folders([case]), None) for words in verdict.differences
    )


def test_only_a_rerun_catches_a_score_that_was_forged_with_care(case, models):
    forge("Score", 0.123)(case)
    result = json.loads((case / "result.json").read_text())
    result["lesions"]["hard_exudate"]["score"] = 0.123
    (case / "result.json").write_text(json.dumps(result))
    assert [verdict.differences for verdict in verify(in_folders([case]), None)] == [[]]
    done = run("verify", case, "--rerun")
    assert (done.returncode, "says 0.123, and a rerun gives" in done.stdout) == (1, True)
    (case / "other.toml").write_text("[fundus.thresholds]\nhemorrhage = 0.11")
    done = run("verify", case, "--rerun", "--config", case / "other.toml")
    assert (done.returncode, "It was not analysed again: it is of the model" in done.stdout) == (2, True)


def test_a_report_stands_alone(case):
    report, result = pydicom.dcmread(case / "sr.dcm"), json.loads((case / "result.json").read_text())
    assert [texts(report, name)[0] for name in ("Imaging device", "Image taken", "Millimetres come from")] == [
        "Cámara X1",
        "2024-03-05 10:15:00",
        "The image's Pixel Spacing",
    ]
    parameters = " ".join(texts(report, "Algorithm Parameters"))
    assert all(digest in parameters for digest in result["models"].values())
    assert all(f"{key} {value:g}" in parameters for key, value in result["thresholds"].items())
    assert re.fullmatch(r"\d{14}[+-]\d{4}", report.ObservationDateTime)
    assert (case / "report.pdf").read_bytes().startswith(b"%PDF")


def twin_of(path, with_segments):
    """PixelMed knows only the standard title, and holds each kind of group against the other's template."""
    twin = pydicom.dcmread(path)
    twin.ConceptNameCodeSequence = coded("126000", "DCM", "Imaging Measurement Report")
    measurements = next(items_named(twin, "Imaging Measurements"))
    measurements.ContentSequence = [
        group
        for group in measurements.ContentSequence
        if group.ValueType != "CONTAINER" or any(items_named(group, "Referenced Segment")) == with_segments
    ]
    return twin


def test_reports_pass_pixelmeds_validator(analysed, tmp_path):
    kinds = ("fundus", True), ("fundus", False), ("raster", True), ("wide", False), ("dark", False), ("dark", False)
    twins = [twin_of(next(analysed.glob(f"out/in_{name}*/sr.dcm")), segments) for name, segments in kinds]
    next(items_named(twins[-1], "Tracking Identifier")).RelationshipType = "SELECTED FROM"
    for number, twin in enumerate(twins):
        twin.save_as(tmp_path / f"{number}.dcm")
    driver = Path(__file__).parents[1] / "support/Validate.java"
    command = ["java", *JAVA_OPTIONS, "-cp", "/usr/share/java/pixelmed.jar", driver, *sorted(tmp_path.iterdir())]
    *sound, faulty, _ = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split("\f")
    faults = re.compile("^(?:Error|Parent content item).*", re.MULTILINE)
    assert [("Found Root Template TID_1500" in output, faults.findall(output)) for output in sound] == [(True, [])] * 5
    assert faults.findall(faulty)


def test_export_from_folders(analysed, tmp_path):
    done = run("export", analysed / "out", "--out", tmp_path / "all.jsonl")
    rows = [json.loads(line) for line in (tmp_path / "all.jsonl").read_text().splitlines()]
    assert sorted(row["status"] for row in rows if row["record"] == "outcome") == [
        *["analyzed"] * 4,
        "skipped",
        "ungradable",
    ]
    areas = sorted(row["value"] for row in rows if (row["measurement"], row["unit"]) == ("Area", "mm2"))
    stated = [
        lesion["area_mm2"] for result in results_in(analysed / "out").values() for lesion in result["lesions"].values()
    ]
    assert areas == sorted(area for area in stated if area is not None)

    done = run(
        "export",
        analysed / "out",
        "--from",
        "2024-03-05",
        "--to",
        "2024-04-01",
        "--semicolons",
        "--out",
        tmp_path / "a.csv",
    )
    assert "3 images state no date" in done.stdout
    content = (tmp_path / "a.csv").read_bytes()
    assert content.startswith(b'\xef\xbb\xbf"record";') and content.endswith(b"\r\n")
    rows = list(csv.DictReader(io.StringIO(content.decode("utf-8-sig")), delimiter=";"))
    assert {row["study_date"] for row in rows} == {"2024-03-05", "2024-04-01"}
    assert re.fullmatch(r"\d,\d+", next(row["value"] for row in rows if row["unit"] == "mm2"))


def test_copies_count_once_and_a_damaged_report_still_counts(analysed, tmp_path):
    for copy in ("a", "b"):
        shutil.copytree(analysed / "out", tmp_path / copy)
        edit(next(tmp_path.glob(f"{copy}/in_dark*/sr.dcm")), lambda sr: sr.pop("ContentSequence"))
    statuses = sorted(row["status"] for row in from_folders(in_folders([tmp_path]), {}) if row["record"] == "outcome")
    assert statuses == [*["analyzed"] * 4, "failed", "skipped"]


def test_a_report_that_an_archive_has_recoded_still_agrees(case):
    for name in ("sr.dcm", "seg.dcm"):
        subprocess.run([DCMTK / "dcmconv", "+ti", "+g", case / name, case / name], check=True)
    assert [verdict.differences for verdict in verify(in_folders([case]), None)] == [[]]


@pytest.mark.parametrize(
    ("character_set", "patient_id", "comment"),
    [("ISO_IR 144", "Ж-12", "Größe 右"), (["", "ISO 2022 IR 87"], "山-1", "Gr<U+00F6><U+00DF>e 右")],
)
def test_a_reviewers_letters_survive_and_a_changed_review_is_caught(case, character_set, patient_id, comment):
    edit(case / "sr.dcm", lambda sr: sr.update({"SpecificCharacterSet": character_set, "PatientID": patient_id}))
    given = Verdict("accepted", None, "Größe 右", "Ana", "Clinic")
    review_report(Report(parse(case / "sr.dcm")), [], given, "1").save_as(path := case / "review.dcm")
    assert (pydicom.dcmread(path).PatientID, texts(pydicom.dcmread(path), "Comment")) == (patient_id, [comment])

    def differences():
        return next(
            verdict.differences for verdict in verify(in_folders([case]), None) if verdict.name.endswith("review.dcm")
        )

    assert differences() == []
    setting("review.dcm", lambda sr: next(items_named(sr, "Summary")), TextValue="Normal.")(case)
    assert differences() == ["Its words or numbers are not those of the report that it accepts."]


@pytest.mark.parametrize("value", ["=A1", " +1", "-x", "@a", "\t1", "007", "1" * 16, "1E5", "3-4", "MAR1", "1.50"])
def test_what_excel_would_run_or_alter_is_kept_as_text(value):
    assert cell("patient_id", value, ".") == f"'{value}"


@pytest.mark.parametrize("value", ["123456", "K-1", "ABC12", "0", "Müller"])
def test_other_identifiers_are_left_alone(value):
    assert cell("patient_id", value, ".") == value
