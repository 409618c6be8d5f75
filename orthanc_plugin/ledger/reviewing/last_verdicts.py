"""Each image's latest review, by opaque identifiers."""

import hashlib
from collections.abc import Sequence
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from orthanc_plugin.ledger.tables import LastVerdict, Review


def key_of(study_id: str, source_uid: str) -> str:
    return hashlib.sha256(f"{study_id} {source_uid}".encode()).hexdigest()[:32]


def findings_of(result: dict[str, Any]) -> str:
    """A digest of the status, and of each lesion's count and area, in a result as it is stored."""
    found = sorted((key, sums["count"], sums["area_px"]) for key, sums in result["lesions"].items() if sums["count"])
    return hashlib.sha256(repr((result["status"], found)).encode()).hexdigest()[:32]


def note(
    session: Session,
    study_id: str,
    source_uids: Sequence[str],
    review: Review,
    eye: str | None,
    result: dict[str, Any] | None,
) -> None:
    """Saves a review as the last of its images. Each B-scan gets it, since a volume may yet gain or lose some."""
    given = {key: getattr(review, key) for key in ("report_uid", "at", "reviewer", "verdict", "reason")}
    given |= {"review_uid": review.uid, "eye": eye, "findings": findings_of(result) if result else None}
    for source_uid in source_uids:
        session.merge(LastVerdict(image=key_of(study_id, source_uid), **given))


def of_images(session: Session, study_id: str, source_uids: Sequence[str]) -> LastVerdict | None:
    keys = [key_of(study_id, source_uid) for source_uid in source_uids]
    return session.scalar(select(LastVerdict).where(LastVerdict.image.in_(keys)).order_by(LastVerdict.at.desc()))
