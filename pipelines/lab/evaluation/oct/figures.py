"""All three methods on the same B-scans."""

from functools import partial
from pathlib import Path

import numpy as np

from pipelines.imaging.arrays import Array
from pipelines.imaging.regions import label
from pipelines.inference.models import Models
from pipelines.lab.data.datasets import Split, foci_scans, samples
from pipelines.lab.evaluation import metrics
from pipelines.lab.evaluation.metrics import Evaluation, Figure, Rows
from pipelines.lab.evaluation.oct import geometry, papers, plots
from pipelines.lab.evaluation.oct.outlines import outlined_layers
from pipelines.lab.evaluation.oct.readings import ScoredBScan, read
from pipelines.lab.evaluation.threads import each
from pipelines.model.pipeline import DEFAULT
from pipelines.oct.detectors import trees
from pipelines.oct.pipeline import DETECTORS
from pipelines.oct.quality import doubts_about

NOT_COMPARABLE = (
    "The bagged-trees paper's F1 of 0.870 is of exudates and aneurysms, on its own labels, and counts only the blobs "
    "that its threshold found. These trees learned foci, so the figures are not comparable."
)


def lesion_f1(readings: list[ScoredBScan], method: str) -> Figure:
    return metrics.figure(((r.sample.patient, metrics.matches(r.foci[method], r.marks)) for r in readings), metrics.f1)


def blob_figure(name: str, tally: Array) -> float:
    return papers.blob_figures(tally)[name]


def marked_foci(reliable: list[ScoredBScan], every: list[ScoredBScan], method: str) -> Rows:
    yield "Foci, lesion F1", lesion_f1(reliable, method)
    pairs = [(r.sample.patient, r.foci[method], r.marks) for r in reliable]
    yield "Foci, pixel Dice", metrics.figure(((p, metrics.overlap(*masks)) for p, *masks in pairs), metrics.f1)
    yield "Foci, lesion F1 with doubtful and plaque scans too", lesion_f1(every, method)
    blobs = [(r.sample.patient, papers.among_candidates(r.b_scan, r.foci[method], r.marks)) for r in reliable]
    for name in ("precision", "recall", "F1"):
        yield f"Among bright blobs, {name}", metrics.figure(blobs, partial(blob_figure, name))
    for window_px in papers.WINDOWS_PX:
        scores = [(p, papers.windowed(foci, marks, window_px)) for p, foci, marks in pairs if marks.any()]
        for name in papers.WINDOWED:
            yield f"Window of {window_px} px, {name}", metrics.mean((p, by_name[name]) for p, by_name in scores)


def oedema(diagnosed: list[ScoredBScan], method: str) -> Rows:
    counts = [(r.sample, label(r.foci[method])[0], r.b_scan.image.shape[1]) for r in diagnosed]
    cases = [(s.patient, n * 512 / width, s.row["diagnosis"]) for s, n, width in counts]
    rates = [(patient, rate, diagnosis == "DME") for patient, rate, diagnosis in cases if diagnosis != "DRUSEN"]
    yield "Oedema against normal, AUC of foci per 512 columns", metrics.auc(rates)
    for diagnosis, title in (("NORMAL", "normal B-scan"), ("DME", "B-scan with oedema")):
        yield f"Foci per {title}", metrics.mean((s.patient, n) for s, n, _ in counts if s.row["diagnosis"] == diagnosis)


def surface_errors_px(reading: ScoredBScan) -> Array:
    return np.asarray(np.abs(np.subtract(reading.b_scan.layers, outlined_layers(reading.sample)[0])).mean(axis=1))


def band_overlap(reading: ScoredBScan) -> Array:
    band = reading.b_scan.band
    return metrics.overlap(band & (not reading.refused), outlined_layers(reading.sample)[0].band(len(band)))


def layers(outlined: list[ScoredBScan]) -> Rows:
    macular, of_disc = ([r for r in outlined if r.sample.row["region"] == region] for region in ("macula", "disc"))
    for title, readings in (("Retina Dice", macular), ("Retina Dice, through the disc", of_disc)):
        yield title, metrics.figure(((r.sample.patient, band_overlap(r)) for r in readings), metrics.f1)
    for title, wet in (("no fluid", False), ("with fluid", True)):
        chosen = [r for r in macular if np.isin(r.sample.read("label"), (1, 2)).any() == wet]
        for name, index in (("ILM", 0), ("Bruch's membrane", -1)):
            if chosen:
                errors = ((r.sample.patient, surface_errors_px(r)[index]) for r in chosen)
                yield f"{name}, error in px, {title}", metrics.mean(errors)
    for index, name in enumerate(("Outer retina's top", "Inner segments", "RPE"), 1):
        yield f"{name}, error in px", metrics.mean((r.sample.patient, surface_errors_px(r)[index]) for r in macular)


def evaluate(data: Path, models: Models, split: Split, out: Path) -> Evaluation:
    marked, diagnosed, outlined = (
        each(partial(read, models=models), samples(data, f"oct/{name}", split))
        for name in ("unal_hrf", "kermany", "guo_layers")
    )
    only_foci = foci_scans(data, split)
    reliable = [reading for reading in marked if reading.sample in only_foci]
    figures = {m: dict([*marked_foci(reliable, marked, m), *oedema(diagnosed, m)]) for m in DETECTORS}
    for make, readings in (("Cirrus", marked), ("Spectralis", diagnosed)):
        figures[DEFAULT][f"{make} B-scans refused"] = metrics.mean((r.sample.patient, r.refused) for r in readings)
        limited = ((r.sample.patient, not r.refused and any(doubts_about(r.b_scan))) for r in readings)
        figures[DEFAULT][f"{make} B-scans limited"] = metrics.mean(limited)
    figures[DEFAULT] |= dict([*layers(outlined), *geometry.figures(models)])

    out.mkdir(parents=True, exist_ok=True)
    for method in DETECTORS:
        plots.worst_foci(reliable, diagnosed, method, out / f"oct-errors-{method}.png")
    worst = sorted(outlined, key=lambda reading: metrics.f1(band_overlap(reading)))
    by_region = {name.capitalize(): [r for r in worst if r.sample.row["region"] == name] for name in ("macula", "disc")}
    plots.sheet(by_region, None, out / "oct-errors-layers.png")
    folds = models.manifest.models[trees.MODELS[0]].cross_validated
    in_folds = f"Trees over five folds of the training patients: {', '.join(f'{k} {v:.3f}' for k, v in folds.items())}."
    return Evaluation(figures, [in_folds, NOT_COMPARABLE, f"Plots are in {out}"])
