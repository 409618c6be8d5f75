"""The anatomy, and how the default method stands up to other sizes, mirroring and poor photographs."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from pipelines.imaging.arrays import Array
from pipelines.inference.models import Models
from pipelines.lab.data.datasets import CHASE_FIELD_DEG, Sample, Split, odir_eyes, reduced_jpeg, samples
from pipelines.lab.evaluation import metrics
from pipelines.lab.evaluation.fundus.faults import FAULTS, spoiled
from pipelines.lab.evaluation.fundus.readings import Outcome, examined, outcomes_of, share
from pipelines.lab.evaluation.metrics import Figure, Rows
from pipelines.lab.evaluation.threads import each
from pipelines.model.structures import DRUSEN, HARD_EXUDATE, HEMORRHAGE, OPTIC_DISC, VESSELS, Structure

AREA_TOLERANCE = 0.15


def figures(data: Path, models: Models, split: Split, outlined: list[Outcome]) -> Rows:
    def changed(change: Callable[[Array], Array], eyes: list[Sample]) -> list[Outcome]:
        return each(lambda sample: outcomes_of(sample, models, ["network"], change)["network"], eyes)

    sick = [outcome.sample for outcome in outlined]
    children = samples(data, "fundus/chase_db1", split)
    yield "Vessel Dice, CHASE_DB1", dice(children, VESSELS, models)
    yield "Vessel Dice, CHASE_DB1, with its 30 degrees stated", dice(children, VESSELS, models, CHASE_FIELD_DEG)
    yield "Disc Dice, IDRiD", dice(sick, OPTIC_DISC, models)

    coarse = changed(lambda rgb: reduced_jpeg(rgb, 512), sick)
    tallies = [(o.sample.patient, np.append(o.overlaps[HARD_EXUDATE], o.exudate_as_drusen_px)) for o in coarse]
    yield "At 512 px: exudate pixels drawn as exudate", metrics.figure(tallies, lambda t: float(t[0] / t[2]))
    yield "At 512 px: exudate pixels drawn as drusen", metrics.figure(tallies, lambda t: float(t[3] / t[2]))
    yield "At 512 px: eyes with drusen drawn", share(coarse, lambda o: o.draws(DRUSEN))

    yield from agreement("Mirrored", outlined, changed(lambda rgb: rgb[:, ::-1].copy(), sick))
    if pairs := [(o, whole) for o in outlined if (whole := at_full_size(o.sample))]:
        yield from agreement("Full size", [o for o, _ in pairs], changed(np.asarray, [whole for _, whole in pairs]))

    def passes_for_clean(index: int) -> tuple[str, bool]:
        fault, strength = list(FAULTS)[index % len(FAULTS)], (0.3, 0.5, 0.7)[index % 3]
        poor = outcomes_of(sick[index], models, ["network"], lambda rgb: spoiled(rgb, fault, strength))["network"]
        return poor.sample.patient, poor.quality == "good" and not poor.draws(HARD_EXUDATE, HEMORRHAGE)

    yield "Spoiled photographs of sick eyes reported clean", metrics.mean(each(passes_for_clean, range(len(sick))))
    hazy = changed(np.asarray, odir_eyes(data, split, "hazy"))
    yield "Hazy ODIR eyes limited or refused", share(hazy, lambda o: o.quality != "good")


def dice(eyes: list[Sample], part: Structure, models: Models, field_of_view_deg: float | None = None) -> Figure:
    def overlap(sample: Sample) -> tuple[str, Array]:
        truth = sample.read("vessels" if part is VESSELS else "disc") > 0
        seen = examined(sample.photograph(), models, field_of_view_deg)
        drawn = seen.masks[part][0] if seen else np.zeros_like(truth)
        return sample.patient, metrics.overlap(drawn, truth)

    return metrics.figure(each(overlap, eyes), metrics.f1)


def at_full_size(sample: Sample) -> Sample | None:
    original = sample.folder / "originals" / f"{sample.path.stem}.jpg"
    return Sample(sample.folder, {"image": f"originals/{original.name}"}) if original.exists() else None


def agreement(title: str, first: list[Outcome], second: list[Outcome]) -> Rows:
    """Compares the areas of each class in each eye, wherever either outcome draws it."""
    pairs = [
        (a.sample.patient, a.areas[lesion], b.areas[lesion])
        for a, b in zip(first, second, strict=True)
        for lesion in {*a.areas, *b.areas}
        if a.areas[lesion] or b.areas[lesion]
    ]
    close = ((patient, abs(a - b) <= AREA_TOLERANCE * max(a, b)) for patient, a, b in pairs)
    yield f"{title}: areas of a class within 15%", metrics.mean(close)
    differing = ((patient, np.array([abs(a - b), max(a, b)])) for patient, a, b in pairs)
    yield f"{title}: area that differs, of all drawn", metrics.figure(differing, lambda sums: float(sums[0] / sums[1]))
