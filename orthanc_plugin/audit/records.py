"""The rows of an export. Each image has one `outcome` row, so those rows are the denominator of any rate."""

import datetime
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from dicom_io import codes
from dicom_io.files import parse
from dicom_io.header import text
from dicom_io.provenance import NOT_STATED, PROVENANCE, in_iso
from dicom_io.stored.read_back import Report, is_report
from orthanc_plugin.audit.holdings import Held, Holdings, fetch
from orthanc_plugin.audit.stated import facts_of, triage_due
from orthanc_plugin.jobs.orthanc import Orthanc
from orthanc_plugin.ledger import trail
from orthanc_plugin.ledger.ledger import Ledger
from orthanc_plugin.ledger.reviewing import reviews
from orthanc_plugin.ledger.shown import clinical
from orthanc_plugin.ledger.shown.views import WITHDRAWN, Filter
from orthanc_plugin.ledger.tables import Event, Job, State
from orthanc_plugin.report.results import Result, Status
from pipelines.model.facts import Concept, Subject
from pipelines.model.findings import Limits
from pipelines.model.triage import FAILED, Triage, decide
from pipelines.photograph.findings import LANDMARKS

Record = dict[str, Any]

COLUMNS = (
    *("record", "standing", "status", "study_date", "patient_id", "patient_name", "birth_date", "accession"),
    *("eye", "pipeline", "device", "finding", "measurement", "value", "unit", "code", "code_scheme"),
    *("reason", "verdict", "verdict_reason", "reviewer", "comment", "time"),
    *("model", "version", "report_uid", "study_uid", "file"),
    *("triage", "triage_reasons", "answer"),
)
# A job in the ledger has these under the same names.
JOB_COLUMNS = (
    *("status", "patient_id", "patient_name", "accession", "eye"),
    *("pipeline", "device", "model", "report_uid", "study_uid"),
)


def written_at(report: Report) -> str:
    return datetime.datetime.strptime(text(report.dataset, "ObservationDateTime"), "%Y%m%d%H%M%S%z").isoformat()


def study_of(report: Report) -> Record:
    header = report.dataset
    return {
        "study_date": in_iso(text(header, "StudyDate")),
        "patient_id": text(header, "PatientID"),
        "patient_name": text(header, "PatientName"),
        "birth_date": in_iso(text(header, "PatientBirthDate")),
        "accession": text(header, "AccessionNumber"),
        "study_uid": text(header, "StudyInstanceUID"),
    }


def of_triage(triage: Triage | None) -> Record:
    return {"triage": triage.level, "triage_reasons": "; ".join(triage.reasons)} if triage else {}


def naming(subject: Subject, name: Concept) -> Record:
    return {"finding": subject.name, "measurement": name.words, "code": name.code, "code_scheme": name.scheme}


def of_report(report: Report, its_reviews: Sequence[Report], known: Record, limits: Limits) -> Iterator[Record]:
    """`known` gives the standing, and what the report itself may leave empty, such as the ledger's triage."""
    stated = study_of(report) | {
        "status": Status.UNGRADABLE if report.is_ungradable else Status.ANALYZED,
        "eye": report.eye,
        "pipeline": report.kind,
        "device": report.text(codes.CAMERA).replace(NOT_STATED, ""),
        "model": report.parameters["model"],
        "version": report.text(codes.VERSION),
        "report_uid": report.uid,
        "verdict": its_reviews[-1].verdict if its_reviews else None,
    }
    taken = {"study_date": in_iso(report.text(codes.ACQUIRED)[:10])}
    image = taken | of_triage(triage_due(report, limits)) | known | of_triage(report.triage)
    image |= {key: value for key, value in stated.items() if value}
    reason = report.text(codes.SUMMARY).removeprefix("Ungradable. ") if report.is_ungradable else None
    yield image | {"record": "outcome", "reason": reason, "time": written_at(report)}
    facts = facts_of(report)
    for quantity in facts.quantities:
        if quantity.subject not in (LANDMARKS, PROVENANCE):
            value = int(quantity.value) if quantity.value.is_integer() else quantity.value
            measured = {"record": "measurement", "value": value, "unit": quantity.unit.code}
            yield image | naming(quantity.subject, quantity.name) | measured
    for flag in facts.flags:
        yield image | naming(flag.subject, flag.name) | {"record": "flag", "answer": flag.value.words}
    yield from (of_review(review, image) for review in its_reviews)


def of_review(review: Report, image: Record) -> Record:
    reason = review.code(codes.REASON)
    return image | {
        "record": "review",
        "verdict": review.verdict,
        "verdict_reason": reason and reason.meaning,
        "reviewer": review.text(codes.REVIEWER),
        "comment": review.text(codes.COMMENT),
        "time": written_at(review),
    }


def readable(records: Iterator[Record], known: Record) -> list[Record]:
    """One damaged report must not cost the whole export, nor drop out of the denominator."""
    try:
        return list(records)
    except Exception:  # A damaged report can be wrong in any way.
        unread = of_triage(decide([FAILED]))
        return [unread | known | {"record": "outcome", "status": Status.FAILED, "reason": "Its report is damaged."}]


def from_folders(holdings: Holdings, limits: Limits) -> Iterator[Record]:
    """Copies of one result count once."""
    unique = {held.uid: held for held in holdings.ours if is_report(held.header)}
    following: defaultdict[str, list[Report]] = defaultdict(list)
    machines = []
    for held in unique.values():
        if predecessors := Report(held.header).predecessors:
            following[predecessors[0]].append(Report(held.header))
        else:
            machines.append(held)
    for held in machines:
        records = with_its_sequels(held, following.pop(held.uid, []), limits)
        yield from readable(records, {"standing": "current", "file": held.name})
    for report_uid, later in following.items():  # The reports that these follow are elsewhere.
        for sequel in later:
            image = study_of(sequel) | {"report_uid": report_uid}
            yield (
                of_review(sequel, image)
                if sequel.verdict
                else image | {"record": "withdrawal", "standing": "withdrawn"}
            )
    unread = {
        tuple(filter(None, result.source_uids)) or tuple(result.files): result
        for result in holdings.results.values()
        if result and result.status in (Status.SKIPPED, Status.FAILED)
    }
    yield from map(of_result, unread.values())


def with_its_sequels(held: Held, later: Sequence[Report], limits: Limits) -> Iterator[Record]:
    its_reviews = sorted((sequel for sequel in later if sequel.verdict), key=lambda sequel: len(sequel.predecessors))
    standing = "withdrawn" if len(its_reviews) < len(later) else "current"
    known = {"standing": standing, "file": held.name}
    yield from (records := list(of_report(Report(held.header), its_reviews, known, limits)))
    if standing == "withdrawn":
        yield records[0] | {"record": "withdrawal", "reason": None, "time": None}


def of_result(result: Result) -> Record:
    names = {"status", "reason", "pipeline", "device", "model", "version", "study_uid"}
    record = result.model_dump(mode="json", include=names) | of_triage(result.triage)
    record |= {"study_date": (result.acquired or "")[:10], "eye": result.laterality}
    return record | {"file": next(iter(result.files), None), "record": "outcome", "standing": "current"}


def jobs_after(session: Session, wanted: Filter, number: int) -> Sequence[Job]:
    query = select(Job).where(Job.number > number, Job.status.is_not(None), *wanted.conditions())
    return session.scalars(query.order_by(Job.number).limit(500)).all()


def erased_withdrawals(session: Session) -> Sequence[Event]:
    query = select(Event).outerjoin(Job, Job.id == Event.job_id).where(Event.action == "withdrawn", Job.id.is_(None))
    return session.scalars(query.order_by(Event.number)).all()


def from_orthanc(orthanc: Orthanc, ledger: Ledger, wanted: Filter) -> Iterator[Record]:
    number = 0
    while jobs := ledger.read(jobs_after, wanted, number):
        for job in jobs:
            yield from of_job(job, orthanc, ledger)
        number = jobs[-1].number
    for event in ledger.read(erased_withdrawals):  # Only the event is left of the study, so its date is used.
        gone = {"record": "withdrawal", "standing": "withdrawn", "reason": "The study was deleted."}
        yield gone | {"report_uid": event.details["report"], "study_date": event.at[:10], "time": event.at}


def of_job(job: Job, orthanc: Orthanc, ledger: Ledger) -> Iterator[Record]:
    image = {key: getattr(job, key) for key in JOB_COLUMNS}
    image |= {"study_date": in_iso(job.study_date), "birth_date": in_iso(job.birth_date)}
    image["standing"] = (
        "withdrawn" if job.state in WITHDRAWN else "current" if job.state is State.DONE else "superseded"
    )
    if job.state is not State.DONE and (not job.report_uid or ledger.read(has_a_repeat, job)):
        return
    if job.state not in WITHDRAWN and (stored := ledger.read(clinical.image_of, job)):
        image |= of_triage(stored.result.triage)
    its_reviews = [Report(parse(review.content)) for review in ledger.read(reviews.of_report, job.report_uid)]
    if job.state in WITHDRAWN:
        times = (event.at for event, _ in ledger.read(trail.events_of, job.id) if event.action == "withdrawn")
        yield image | {"record": "withdrawal", "time": next(times, None)}
        yield from (of_review(review, image) for review in its_reviews)
    elif job.report_uid and (instance_id := orthanc.find_in(job.study_id, job.report_uid)):
        yield from readable(of_report(Report(fetch(orthanc, instance_id)), its_reviews, image, {}), image)
    else:
        reason = "Its report is missing from Orthanc." if job.report_uid else job.reason
        yield image | {"record": "outcome", "reason": reason}


def has_a_repeat(session: Session, job: Job) -> bool:
    """Tells whether a later job gave the same report."""
    return max(session.scalars(select(Job.number).where(Job.report_uid == job.report_uid))) > job.number
