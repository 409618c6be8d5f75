"""The list of withdrawals, and the page of one withdrawn result."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, Response
from pydantic import BaseModel, Field

from dicom_io.files import parse
from dicom_io.header import text
from dicom_io.provenance import in_iso
from orthanc_plugin.ledger import trail
from orthanc_plugin.ledger.shown import withdrawal_views
from orthanc_plugin.ledger.shown.views import OWED, PAGE, WITHDRAWN
from orthanc_plugin.ledger.shown.withdrawal_views import Withdrawal
from orthanc_plugin.web.operating.answers import TheAnswer
from orthanc_plugin.web.site import AnyUser, Site, TheJob, TheSite, back_to, moment, page, query_as, query_of

router = APIRouter()

IDENTITY = {
    "patient_name": "PatientName",
    "patient_id": "PatientID",
    "accession": "AccessionNumber",
    "study_date": "StudyDate",
}


class Paging(BaseModel):
    page: Annotated[int, Field(ge=1, le=1_000_000)] = 1


ThePaging = Annotated[Paging, Depends(query_as(Paging))]


def patient_of(withdrawal: Withdrawal) -> dict[str, str] | None:
    """Names the patient as the withdrawn report does. Of an erased study, that is known only until it is sent."""
    if withdrawal.job:
        identity = {key: getattr(withdrawal.job, key) for key in IDENTITY}
    elif withdrawal.delivery.stub:
        stub = parse(withdrawal.delivery.stub)
        identity = {key: text(stub, keyword) for key, keyword in IDENTITY.items()}
    else:
        return None
    return identity | {"study_date": in_iso(identity["study_date"])}


def described(withdrawal: Withdrawal) -> dict[str, Any]:
    delivery, job = withdrawal
    is_owed = delivery.progress in OWED
    return {key: getattr(delivery, key) for key in ("number", "destination", "report_uid", "progress", "reason")} | {
        "job": job and job.id,
        "patient": patient_of(withdrawal),
        "arrived": [item["kind"] for item in delivery.items if item.get("sent")],
        "owed": is_owed,
        "can_retry": is_owed and delivery.stub is not None,
        "settled": None if is_owed else moment(delivery.due_at),
    }


def withdrawals_of(site: Site, paging: Paging, limit: int = PAGE) -> dict[str, Any]:
    found = site.ledger.read(withdrawal_views.listing, (paging.page - 1) * limit, limit + 1)
    more = query_of(paging, page=paging.page + 1) if len(found) > limit else None
    return {"withdrawals": [described(withdrawal) for withdrawal in found[:limit]], "next": more}


@router.get("/api/withdrawals")
def withdrawals(site: TheSite, paging: ThePaging) -> dict[str, Any]:
    return withdrawals_of(site, paging)


@router.get("/withdrawals")
def withdrawals_page(site: TheSite, user: AnyUser, paging: ThePaging, answer: TheAnswer) -> Response:
    here = f"/retina/withdrawals{query_of(paging)}"
    return page("withdrawals.html", user, here=here, answer=answer, **withdrawals_of(site, paging))


@router.get("/withdrawn/{job_id}")
def withdrawn_page(site: TheSite, user: AnyUser, job: TheJob, answer: TheAnswer) -> Response:
    """Shows what became of a withdrawn result, without its findings."""
    if job.state not in WITHDRAWN:
        return back_to(f"/retina/results/{job.id}")
    read = site.ledger.read
    return page(
        "withdrawn.html",
        user,
        job=job,
        here=f"/retina/withdrawn/{job.id}",
        answer=answer,
        withdrawals=[described(withdrawal) for withdrawal in read(withdrawal_views.of_job, job)],
        successors=read(withdrawal_views.successors, job),
        events=read(trail.events_of, job.id),
    )
