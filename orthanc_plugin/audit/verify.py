"""Finds each of our objects among the holdings, and gives a verdict on it."""

from collections.abc import Iterator

from dicom_io.header import text
from dicom_io.provenance import (
    digest_of_content,
)
from dicom_io.read.limits import Unreadable
from dicom_io.stored.read_back import Report, identity_of, is_report
from orthanc_plugin.audit.check import Check, Verdict
from orthanc_plugin.audit.holdings import Held, Holdings, where_it_was
from orthanc_plugin.inputs import printable
from pipelines.inference.models import Models


def verify(holdings: Holdings, models: Models | None) -> Iterator[Verdict]:
    """With `models`, each image is analysed again."""
    cited: set[str] = set()
    for path, result in holdings.results.items():
        if not result or (lacking := [name for name in result.series if not path.with_name(name).is_file()]):
            faults = [f"{name} is missing." for name in lacking] if result else ["It is damaged."]
            yield Verdict(printable(path), differences=faults)
        holdings.add_files(filter(None, (where_it_was(file, path) for file in (result.files if result else ()))))
    for held in [held for held in holdings.ours if is_report(held.header) or text(held.header, "Modality") == "DOC"]:
        verdict = Verdict(held.name)
        try:
            if not is_report(held.header):
                yield of_page(held, holdings)
                continue
            report = Report(held.read())
            cited.update(report.evidence(segmentations=True))
            if report.verdict:
                verdict.differences += review_differences(report, holdings)
            elif report.is_withdrawal:
                verdict.unchecked.append(f"It withdraws report {report.predecessors[0]}.")
            else:
                Check(report, held, holdings, verdict).run(models)
        except Unreadable as reason:
            verdict.differences.append(str(reason))
        except Exception as error:  # A file that was tampered with can be wrong in any way.
            verdict.differences.append(f"It is not as we write it ({type(error).__name__}: {error}).")
        yield verdict
    for held in holdings.ours:
        if text(held.header, "Modality") == "SEG" and held.uid not in cited:
            yield Verdict(held.name, differences=["No report cites this SEG: its report is missing."])
    names = {held.name for held in holdings.ours}
    for path, result in holdings.results.items():
        file = path.with_name("sr.dcm")
        if result and file.is_file() and printable(file) not in names:
            yield Verdict(printable(file), differences=["It is damaged, or is not our report."])


def against_the_trail(holdings: Holdings, digests: dict[str, str | None]) -> Iterator[Verdict]:
    """Whoever changes a report can write its digest anew, but not the one in the trail."""
    for uid in digests.keys() - holdings.by_uid.keys():
        yield Verdict(uid, differences=["The audit trail records this object, but it is missing from the study."])
    for held in holdings.ours:
        if held.uid not in digests:
            yield Verdict(held.name, differences=["The audit trail does not record this object."])
        elif digests[held.uid] and Report(held.read()).digest != digests[held.uid]:
            yield Verdict(held.name, differences=["It is not the report that the audit trail records."])


def review_differences(review: Report, holdings: Holdings) -> Iterator[str]:
    if not (held := holdings.find(review.predecessors[0])):
        yield f"The report that it reviews, {review.predecessors[0]}, is missing."
        return
    machine, repeated = Report(held.read()), review.dataset.ContentSequence[1:]
    if (identity_of(review.dataset), review.eye) != (identity_of(machine.dataset), machine.eye):
        yield "It is of another patient, study or eye than the report that it reviews."
    content = machine.dataset.ContentSequence
    if review.verdict == "accepted" and digest_of_content(repeated) != digest_of_content(content):
        yield "Its words or numbers are not those of the report that it accepts."


def of_page(page: Held, holdings: Holdings) -> Verdict:
    dataset, verdict = page.read(), Verdict(page.name, unchecked=["What its PDF shows is not checked."])
    report = holdings.find(text(dataset.SourceInstanceSequence[-1], "ReferencedSOPInstanceUID"))
    if not report or identity_of(report.read()) != identity_of(dataset):
        verdict.differences.append("Its report is missing, or is of another patient or study.")
    return verdict
