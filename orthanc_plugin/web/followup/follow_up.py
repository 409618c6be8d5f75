"""One eye over its visits. Only images that are like the chosen one are plotted."""

import contextlib
from collections import Counter
from pathlib import Path
from typing import Literal

from fastapi import APIRouter, HTTPException, Response

from orthanc_plugin.ledger.shown.same_eye import same_eye, waiting_before
from orthanc_plugin.report.results import Result
from orthanc_plugin.web.clinic.result import TheImage
from orthanc_plugin.web.followup.comparable import Matcher, quality_in_words
from orthanc_plugin.web.followup.courses import courses_of
from orthanc_plugin.web.followup.obstacles import NotCompared, difference_from, obstacle_to
from orthanc_plugin.web.followup.stored import registered
from orthanc_plugin.web.site import AnyUser, TheSite, page
from pipelines.followup.change import Fate
from pipelines.inference.manifest import ChangeCheck, Manifest
from pipelines.model.pipeline import DEFAULT
from pipelines.model.scan import Kind
from pipelines.registry import METHODS

router = APIRouter(prefix="/results/{job_id}/follow-up")


def change_check_of(result: Result, folder: Path) -> ChangeCheck | None:
    """The record holds for the default method, with the weights and thresholds that it was made with."""
    if not result.pipeline or result.method != DEFAULT:
        return None
    recorded = Manifest.load(folder).models
    models = {name: recorded[name] for name in METHODS[result.pipeline][DEFAULT].models}
    thresholds = {key: value for model in models.values() for key, value in model.thresholds.items()}
    same_weights = result.models == {name: model.sha256 for name, model in models.items()}
    as_checked = same_weights and thresholds.items() <= result.thresholds.items()
    return list(models.values())[-1].change_check if as_checked else None


@router.get("")
def follow_up(site: TheSite, user: AnyUser, image: TheImage) -> Response:
    obstacle = obstacle_to(image)
    linked = [] if obstacle else site.ledger.read(same_eye, image.job)
    matcher = Matcher(site, image, linked)
    visits = list(matcher.visits())
    compared = [earlier for earlier, *_ in visits if not earlier.obstacle]
    shown = next((earlier for earlier in (*compared, *(visit[0] for visit in visits)) if earlier.comparison), None)
    check = change_check_of(image.result, site.settings.models)
    is_marked = check and check.is_passed and compared
    marks = shown.comparison.marks if is_marked and shown and shown.comparison else None
    return page(
        "follow_up.html",
        user,
        image=image,
        obstacle=obstacle,
        visits=visits,
        compared=compared,
        shown=shown,
        later=matcher.latest(),
        waiting=0 if obstacle else site.ledger.read(waiting_before, image.job),
        view_of=matcher.view_of,
        quality_of=quality_in_words,
        b_scans=matcher.common_b_scans,
        courses=list(courses_of(compared[::-1], image)),
        check=check,
        marks=marks,
        fates=list(Fate),
        tally=Counter((mark.lesion.label, mark.fate) for mark in marks or ()),
    )


@router.get("/{earlier_id}/{which}.jpg")
def picture(site: TheSite, image: TheImage, earlier_id: str, which: Literal["earlier", "later"]) -> Response:
    is_linked = not obstacle_to(image) and image.result.pipeline is not Kind.OCT
    for earlier in site.ledger.read(same_eye, image.job) if is_linked else ():
        if earlier.job.id == earlier_id and not difference_from(image.result, earlier):
            with contextlib.suppress(NotCompared):
                return Response(registered(site, earlier, image).pictures[which], media_type="image/jpeg")
    raise HTTPException(404, "These two images are not registered.")
