"""The worklist: a row for each eye and visit, set by its worst image."""

from typing import Annotated

from fastapi import APIRouter, Depends, Response

from orthanc_plugin.ledger.shown import clinical
from orthanc_plugin.ledger.shown.clinical import PAGE, Image, Worklist
from orthanc_plugin.web.ohif import link_to
from orthanc_plugin.web.site import TEMPLATES, AnyUser, TheSite, page, query_as, query_of

router = APIRouter()


def viewer_link(image: Image) -> str | None:
    return link_to(image.result, image.result.findings.frame_to_show(image.result.triage))


TEMPLATES.globals.update(viewer_link=viewer_link, is_void=clinical.is_void)


@router.get("/worklist")
def worklist(site: TheSite, user: AnyUser, wanted: Annotated[Worklist, Depends(query_as(Worklist))]) -> Response:
    rows = site.ledger.read(clinical.worklist, wanted)
    more = query_of(wanted, page=wanted.page + 1) if len(rows) > PAGE else None
    return page("worklist.html", user, rows=rows[:PAGE], wanted=wanted, more=more)
