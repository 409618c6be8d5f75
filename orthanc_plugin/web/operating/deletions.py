"""Results that stand at a destination though their images were deleted here, and the buttons that end them."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, Form, Response

from dicom_io.provenance import in_iso
from orthanc_plugin.ledger.changes import deletions
from orthanc_plugin.ledger.shown.views import PAGE
from orthanc_plugin.web.operating.answers import Back, TheAnswer, answered
from orthanc_plugin.web.operating.withdrawals import Paging
from orthanc_plugin.web.site import Administrator, AnyUser, Site, TheSite, moment, page, query_as, query_of

router = APIRouter()

ON_THE_STATUS_PAGE = 5
SHOWN_AS_IS = ("report_uid", "patient_id", "patient_name", "accession", "pipeline", "eye")


class DeletionSearch(Paging):
    q: str = ""


TheSearch = Annotated[DeletionSearch, Depends(query_as(DeletionSearch))]
ReportUid = Annotated[str, Form(pattern=r"^[0-9.]{1,64}$")]


def deletions_of(site: Site, words: str, page_number: int = 1, limit: int = ON_THE_STATUS_PAGE) -> dict[str, Any]:
    count, found = site.ledger.read(deletions.listing, words, (page_number - 1) * limit, limit)
    search = DeletionSearch(q=words)
    return {
        "count": count,
        "kept_days": deletions.KEPT_DAYS,
        "deletions": [
            {key: getattr(deletion, key) for key in SHOWN_AS_IS}
            | {"study_date": in_iso(deletion.study_date), "deleted": moment(deletion.at), "destinations": destinations}
            for deletion, destinations in found
        ],
        "all": query_of(search),
        "next": query_of(search, page=page_number + 1) if count > page_number * limit else None,
    }


@router.get("/api/deletions")
def listed(site: TheSite, search: TheSearch) -> dict[str, Any]:
    return deletions_of(site, search.q, search.page, PAGE)


@router.get("/deletions")
def deletions_page(site: TheSite, user: AnyUser, search: TheSearch, answer: TheAnswer) -> Response:
    here = f"/retina/deletions{query_of(search)}"
    return page("deletions_page.html", user, here=here, answer=answer, search=search, deleted=listed(site, search))


@router.post("/deletions/withdraw")
def withdraw(site: TheSite, user: Administrator, report: ReportUid, back: Back = "") -> Response:
    return answered(back, "withdrawn", site.ledger.write(deletions.withdraw, report, user.name))


@router.post("/deletions/erase")
def erase(site: TheSite, user: Administrator, report: ReportUid, back: Back = "") -> Response:
    return answered(back, "erased", site.ledger.write(deletions.erase_now, report, user.name))
