"""The status page's buttons."""

from typing import Annotated

from fastapi import APIRouter, Form, HTTPException, Response

from orthanc_plugin.config.routing import Destination
from orthanc_plugin.ledger import mending
from orthanc_plugin.ledger.shown import views
from orthanc_plugin.web.operating.answers import Back, answered
from orthanc_plugin.web.site import Administrator, Site, TheJob, TheSite

router = APIRouter()

Name = Annotated[str, Form()]
Number = Annotated[int, Form(ge=0, lt=2**63)]
IN_ONE_TRANSACTION = 100  # so that the other writers get their turns


def configured(site: Site, name: str) -> Destination:
    for destination in site.settings.forward:
        if destination.label == name:
            return destination
    raise HTTPException(404, "There is no such destination.")


def require_unconfigured(site: Site, name: str) -> None:
    if any(destination.label == name for destination in site.settings.forward):
        raise HTTPException(409, f"{name} is configured, so what it is owed stays with it.")


@router.post("/jobs/{job_id}/again")
def analyze_again(site: TheSite, user: Administrator, job: TheJob, back: Back = "") -> Response:
    return answered(back, "again", site.ledger.write(mending.analyze_again, [job.id], user.name))


class SearchForm(views.Search):
    """The search comes in the body, since Orthanc drops the query of a POST."""

    back: str = ""


@router.post("/again")
def analyze_all_again(site: TheSite, user: Administrator, search: Annotated[SearchForm, Form()]) -> Response:
    """Analyses again all that a search finds, and not only its first page."""
    if search.show not in views.MENDABLE:
        raise HTTPException(400, f"show: expected one of {', '.join(views.MENDABLE)}")
    found = site.ledger.read(mending.matching, search)
    batches = (found[start : start + IN_ONE_TRANSACTION] for start in range(0, len(found), IN_ONE_TRANSACTION))
    count = sum(site.ledger.write(mending.analyze_again, batch, user.name) for batch in batches)
    return answered(search.back, "again", count)


@router.post("/jobs/{job_id}/deliver")
def retry_deliveries(site: TheSite, user: Administrator, job: TheJob, back: Back = "") -> Response:
    return answered(back, "retried", site.ledger.write(mending.retry, user.name, job=job))


@router.post("/deliver")
def retry_destination(site: TheSite, user: Administrator, destination: Name, back: Back = "") -> Response:
    return answered(back, "retried", site.ledger.write(mending.retry, user.name, configured(site, destination).label))


@router.post("/destinations/dismiss")
def dismiss_refusals(site: TheSite, user: Administrator, destination: Name, seen: Number, back: Back = "") -> Response:
    if (count := site.ledger.write(mending.dismiss_refusals, user.name, destination, seen)) is None:
        raise HTTPException(409, f"{destination} has refused more since the page was opened. Look at those first.")
    return answered(back, "dismissed", count)


@router.post("/destinations/rename")
def rename(site: TheSite, user: Administrator, destination: Name, to: Name, back: Back = "") -> Response:
    require_unconfigured(site, destination)
    only_accepted = configured(site, to).send == "accepted"
    if (count := site.ledger.write(mending.rename, user.name, destination, to, only_accepted)) is None:
        raise HTTPException(
            409,
            f"{to} takes only accepted results, but {destination} is owed results that were not held for review. "
            f'To send those, start once with send = "all" for {to}.',
        )
    return answered(back, "moved", count)


@router.post("/destinations/forget")
def forget(site: TheSite, user: Administrator, destination: Name, back: Back = "") -> Response:
    require_unconfigured(site, destination)
    return answered(back, "forgotten", site.ledger.write(mending.forget, user.name, destination))


@router.post("/withdrawals/deliver")
def retry_withdrawal(site: TheSite, user: Administrator, number: Number, back: Back = "") -> Response:
    return answered(back, "retried", site.ledger.write(mending.retry_withdrawal, user.name, number))


@router.post("/withdrawals/dismiss")
def dismiss_withdrawal(site: TheSite, user: Administrator, number: Number, back: Back = "") -> Response:
    return answered(back, "dismissed", site.ledger.write(mending.dismiss_withdrawal, user.name, number))
