"""The figures of both wide-field methods, on the public data and on a site's own."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from pipelines.inference.models import Models
from pipelines.lab.data.datasets import Sample, Split, optos_images, samples
from pipelines.lab.data.eyes import NONE, NPDR, PDR, Site, WideFieldEye, graded_wide_field
from pipelines.lab.evaluation import metrics
from pipelines.lab.evaluation.metrics import Evaluation, Figure, Rows
from pipelines.lab.evaluation.threads import each
from pipelines.lab.evaluation.uwf import caps, matching
from pipelines.lab.evaluation.uwf.readings import RCNN, ScoredEye, read
from pipelines.model.pipeline import DEFAULT
from pipelines.model.scan import Kind, Scan
from pipelines.model.structures import HARD_EXUDATE, HEMORRHAGE, OUTLINED_LESIONS
from pipelines.uwf import rcnn
from pipelines.uwf.findings import Proliferative

METHODS = (DEFAULT, RCNN)
ScoredEyes = list[tuple[str, ScoredEye]]  # each with its patient


def unseen_by(models: Models, eyes: list[WideFieldEye]) -> set[str]:
    """The patients of whom no network has learned an image."""
    learned = {digest for model in models.manifest.models.values() for digest in model.learned_from}
    return {eye.patient for eye in eyes} - {eye.patient for eye in eyes if eye.digest in learned}


def paired(eyes: list[WideFieldEye], folders: Sequence[Models]) -> list[tuple[WideFieldEye, Models]]:
    """Pairs each eye with the first models that never saw its patient. Eyes with none cannot be scored."""
    first = {patient: models for models in reversed(folders) for patient in unseen_by(models, eyes)}
    return [(eye, first[eye.patient]) for eye in eyes if eye.patient in first]


def quality_rows(name: str, readings: ScoredEyes) -> Rows:
    for title, grade in {"refused": "ungradable", "limited": "limited"}.items() if readings else ():
        yield f"{name}: {title}", metrics.mean((patient, reading.quality == grade) for patient, reading in readings)


def graded_rows(name: str, eyes: list[tuple[WideFieldEye, ScoredEye]]) -> Rows:
    def count(reading: ScoredEye) -> int:
        return sum(reading.counts.get(lesion, 0) for lesion in (HEMORRHAGE, HARD_EXUDATE))

    graded = [(eye.patient, eye.grade, reading) for eye, reading in eyes if eye.grade]
    aucs: dict[str, list[tuple[str, float, bool]]] = {
        "PDR AUC, against all other eyes": [(p, result.pdr, grade == PDR) for p, grade, result in graded],
        "PDR AUC, against NPDR": [(p, result.pdr, grade == PDR) for p, grade, result in graded if grade != NONE],
        "retinopathy AUC, of haemorrhage plus exudate count": [(p, count(eye), g != NONE) for p, g, eye in graded],
    }
    for title, cases in aucs.items():
        if len({truth for *_, truth in cases}) == 2:
            yield f"{name}: {title}", metrics.auc(cases)
    for grade in (NONE, NPDR, PDR):
        if of_grade := [(patient, result) for patient, its_grade, result in graded if its_grade == grade]:
            drawn = metrics.mean((patient, count(result) > 0) for patient, result in of_grade)
            yield f"{name}: haemorrhage or exudate drawn, {grade}", drawn
            gated = metrics.mean((patient, Proliferative(score=result.pdr).is_possible) for patient, result in of_grade)
            yield f"{name}: above the gate's threshold, {grade}", gated


def lesion_rows(name: str, readings: ScoredEyes) -> Rows:
    for lesion in OUTLINED_LESIONS:
        looked = [(patient, reading) for patient, reading in readings if lesion in reading.drawn]
        if not sum(reading.drawn[lesion][2] for _, reading in looked):
            continue
        drawn, curves = ([(p, getattr(reading, part)[lesion]) for p, reading in looked] for part in ("drawn", "curves"))
        yield f"{name}: precision, {lesion.key}", metrics.figure(drawn, matching.precision)
        yield f"{name}: recall, {lesion.key}", metrics.figure(drawn, matching.recall)
        yield f"{name}: best precision at recall 0.5, {lesion.key}", metrics.figure(curves, matching.precision_at_half)
        for near in looked[0][1].ways if lesion in rcnn.RED and all(reading.ways for _, reading in looked) else ():
            rule = f"{near.key} near vessels" if near else "no vessel rule"
            tallies = ((patient, reading.ways[near][lesion]) for patient, reading in looked)
            yield f"{name}: best F1, {lesion.key}, with {rule}", metrics.figure(tallies, matching.best_f1)


def cap_rows() -> Rows:
    for name, geometry in caps.geometries().items():
        errors = 100 * np.array(list(caps.errors(geometry)))
        yield f"Caps, {name}: worst error of area, %", Figure(errors.max(), errors.min(), errors.max(), len(errors))


def read_eye(pair: tuple[WideFieldEye, Models]) -> dict[str, ScoredEye]:
    eye, models = pair
    scan = eye.scan()
    return read(scan, models, None if eye.boxes is None else matching.boxed(eye, scan))


def wide_field_rows(name: str, pairs: list[tuple[WideFieldEye, Models]]) -> Iterator[tuple[str, Rows]]:
    readings = each(read_eye, pairs)
    for method in METHODS:
        eyes = [(eye, by_method[method]) for (eye, _), by_method in zip(pairs, readings, strict=True)]
        yield method, graded_rows(name, eyes)
        yield method, lesion_rows(name, [(eye.patient, reading) for eye, reading in eyes if eye.boxes is not None])
        yield method, quality_rows(name, [(eye.patient, reading) for eye, reading in eyes])


def public_rows(data: Path, models: Models, split: Split) -> Iterator[tuple[str, Rows]]:
    def proxy(sample: Sample) -> tuple[str, dict[str, ScoredEye]]:
        scan = matching.proxy_scan(sample)
        return sample.patient, read(scan, models, matching.outlined(sample, scan))

    def optos(sample: Sample) -> tuple[str, dict[str, ScoredEye]]:
        return sample.patient, read(Scan(Kind.UWF, sample.photograph()[None]), models)

    proxies, ungraded = each(proxy, samples(data, "fundus/idrid_seg", split)), each(optos, optos_images(data, split))
    caps_once = list(cap_rows())
    for method in METHODS:
        yield method, lesion_rows("IDRiD proxy", [(patient, by_method[method]) for patient, by_method in proxies])
        yield method, quality_rows("IDRiD proxy", [(patient, by_method[method]) for patient, by_method in proxies])
        yield method, quality_rows("Optos", [(patient, by_method[method]) for patient, by_method in ungraded])
        yield method, iter(caps_once)


def evaluate(data: Path | None, site: Site, models: Models, folds: Sequence[Models], split: Split) -> Evaluation:
    """`folds` are models that each left out a part of the graded eyes."""
    rows: list[tuple[str, Rows]] = []
    remarks, everyone = [], site.eyes()
    sets = {"Site": everyone} if everyone else {}
    if data and split == "test":
        sets = {"mexico_wide": graded_wide_field(data)} | sets
    for name, eyes in sets.items():
        pairs = paired(eyes, [models, *folds])
        # Models that a site has trained took their thresholds from its validation eyes.
        is_site_trained = any("site" in model.data for model in models.manifest.models.values())
        if name == "Site" and (split == "val" or is_site_trained):
            eyes = [eye for eye in eyes if eye.split == split]
            pairs = [pair for pair in pairs if pair[0].split == split]
            remarks.append(f"Site: {len(eyes)} of {len(everyone)} images are in the {split} split.")
        if len(pairs) < len(eyes):
            remarks.append(
                f"{name}: {len(eyes) - len(pairs)} of {len(eyes)} images are left out, since the models learned from "
                "their patients. --folds names models that did not."
            )
        rows += wide_field_rows(name, pairs)
    rows += public_rows(data, models, split) if data else ()
    figures: dict[str, dict[str, Figure]] = {method: {} for method in METHODS}
    for method, more_rows in rows:
        figures[method] |= dict(more_rows)
    return Evaluation(figures, remarks)
