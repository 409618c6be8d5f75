"""The status page: every image's outcome."""

from importlib.resources import files
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Response

from dicom_io.provenance import in_iso
from orthanc_plugin.config.routing import Priority
from orthanc_plugin.ledger.shown import views
from orthanc_plugin.ledger.shown.views import PAGE, WITHDRAWN, Row, Search, Show
from orthanc_plugin.ledger.tables import Job, State
from orthanc_plugin.report.results import Result
from orthanc_plugin.web.ohif import link_to
from orthanc_plugin.web.operating.answers import TheAnswer
from orthanc_plugin.web.operating.deletions import deletions_of
from orthanc_plugin.web.operating.monitoring import state_of
from orthanc_plugin.web.operating.withdrawals import Paging, withdrawals_of
from orthanc_plugin.web.site import AnyUser, Site, TheSite, moment, page, query_as, query_of

router = APIRouter()

WITHDRAWALS_SHOWN = 5
TWIN = "An image with this UID also stands under another patient or study. Delete the wrong one in Orthanc."
INCOMPLETE = "Some of its results have been deleted from Orthanc. Analyse it again to restore them."
SHOWN_AS_IS = ("id", "patient_id", "patient_name", "accession", "study_uid", "series_uid", "description", "device")


TheSearch = Annotated[Search, Depends(query_as(Search))]


def status_of(job: Job) -> str:
    if job.state is State.OPEN:
        return "running" if job.worker else Show.WAITING
    if job.state in WITHDRAWN:
        return Show.WITHDRAWN
    return Show.SUPERSEDED if job.state is State.SUPERSEDED else str(job.status)


def described(row: Row) -> dict[str, Any]:
    job, stored, deliveries, lacks_objects = row
    result = Result.model_validate(stored) if stored else None
    withdrawn = job.state in WITHDRAWN  # its findings are not shown
    return {key: getattr(job, key) for key in SHOWN_AS_IS} | {
        "number": job.number,
        "status": status_of(job),
        "reason": "Its image was corrected, completed, moved or deleted." if withdrawn else job.reason,
        "flag": TWIN if job.twin and not withdrawn else INCOMPLETE if lacks_objects else None,
        "triage": result.triage if result and not withdrawn else None,
        "findings": result.in_words() if result and not (result.reason or withdrawn) else [],
        "pipeline": job.pipeline,
        "laterality": result and result.laterality,
        "instances": job.size,
        "study_date": in_iso(job.study_date),
        "calling_aet": job.calling_aet,
        "rule": job.rule,
        "priority": [*Priority, "backfill"][job.priority - 1],
        "received": moment(job.received_at),
        "finished": moment(job.finished_at),
        "worker": job.worker,
        "provider": result and result.provider,
        "viewer": link_to(result) if result and not withdrawn else None,
        "verdict": job.verdict,
        "orthanc_study": job.study_id,
        "deliveries": [
            {key: getattr(delivery, key) for key in ("destination", "purpose", "progress", "reason")}
            for delivery in deliveries
        ],
    }


def outcomes_of(site: Site, search: Search) -> dict[str, Any]:
    rows = site.ledger.read(views.listing, search)
    older = query_of(search, before=rows[PAGE - 1][0].number) if len(rows) > PAGE else None
    return {"outcomes": [described(row) for row in rows[:PAGE]], "next": older}


def bulk_of(site: Site, search: Search) -> dict[str, Any]:
    """The buttons that analyse all of a search again, or all with one reason. They leave out what arrives later."""
    search = search.model_copy(update={"before": None})
    newest, (count, reasons) = site.ledger.read(views.newest_job), site.ledger.read(views.reasons, search)

    def group(count: int, reason: str | None) -> dict[str, Any]:
        return {
            "reason": reason,
            "count": count,
            "link": f"/retina/{query_of(search, reason=reason)}",
            "fields": search.model_dump(mode="json", exclude_defaults=True)
            | {"before": newest + 1}
            | ({"reason": reason} if reason else {}),
        }

    return {"all": group(count, search.reason), "reasons": [group(count, reason) for reason, count in reasons]}


@router.get("")
def status_page(site: TheSite, user: AnyUser, search: TheSearch, answer: TheAnswer) -> Response:
    return page(
        "status.html",
        user,
        state=state_of(site),
        search=search,
        shows=list(Show),
        here=f"/retina/{query_of(search)}",
        answer=answer,
        bulk=bulk_of(site, search) if search.show in views.MENDABLE else None,
        most_at_once=views.MOST_AT_ONCE,
        told=withdrawals_of(site, Paging(), WITHDRAWALS_SHOWN),
        deleted=deletions_of(site, search.q),
        **outcomes_of(site, search),
    )


@router.get("/api/outcomes")
def outcomes(site: TheSite, search: TheSearch) -> dict[str, Any]:
    return outcomes_of(site, search)


@router.get("/style.css")
def style() -> Response:
    return Response(files("orthanc_plugin.web").joinpath("templates/style.css").read_bytes(), media_type="text/css")
