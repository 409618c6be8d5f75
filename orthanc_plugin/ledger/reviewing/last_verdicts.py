"""Each image's latest review, by opaque identifiers."""

import hashlib
import json
import math
from collections.abc import Sequence
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from orthanc_plugin.ledger.tables import LastVerdict, Review

CODEC_SHARE, CODEC_LESIONS = 0.25, 2  # A lossy copy may change a count or an area by so much.


def key_of(study_id: str, source_uid: str, eye: str | None = None) -> str:
    return hashlib.sha256(" ".join(filter(None, (study_id, source_uid, eye))).encode()).hexdigest()[:32]


def findings_of(result: dict[str, Any]) -> str:
    """Keeps the model, the status, and each lesion's count and area, of a result as it is stored."""
    found = {key: (sums["count"], sums["area_px"]) for key, sums in result["lesions"].items() if sums["count"]}
    return json.dumps((result["model"], result["status"], found), sort_keys=True)


def are_unchanged(earlier: str, later: str) -> bool:
    """One model cannot have mended its own fault, so there a small change is only that of a lossy copy."""
    (model, status, found), (later_model, later_status, later_found) = json.loads(earlier), json.loads(later)
    if model != later_model or status != later_status:
        return (status, found) == (later_status, later_found)
    pairs = [(found.get(key, (0, 0)), later_found.get(key, (0, 0))) for key in {*found, *later_found}]
    return all(
        math.isclose(count, later_count, rel_tol=CODEC_SHARE, abs_tol=CODEC_LESIONS)
        or math.isclose(area_px, later_area_px, rel_tol=CODEC_SHARE)
        for (count, area_px), (later_count, later_area_px) in pairs
    )


def note(
    session: Session,
    study_id: str,
    source_uids: Sequence[str],
    review: Review,
    eye: str | None,
    result: dict[str, Any] | None,
) -> None:
    """Saves a review as the last of its images. Each B-scan gets it, since a volume may yet gain or lose some.

    It is also saved under its eye, since an archive may send a copy from before the eye was corrected.
    """
    given = {key: getattr(review, key) for key in ("report_uid", "at", "reviewer", "verdict", "reason")}
    given |= {"review_uid": review.uid, "eye": eye, "findings": findings_of(result) if result else None}
    for key in {key_of(study_id, source_uid, side) for source_uid in source_uids for side in (None, eye)}:
        session.merge(LastVerdict(image=key, **given))


def of_images(
    session: Session, study_id: str, source_uids: Sequence[str], eye: str | None = None
) -> LastVerdict | None:
    keys = [key_of(study_id, source_uid, eye) for source_uid in source_uids]
    return session.scalar(select(LastVerdict).where(LastVerdict.image.in_(keys)).order_by(LastVerdict.at.desc()))
