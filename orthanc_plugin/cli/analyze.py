"""The `analyze` command, which turns files into folders of results."""

import contextlib
import hashlib
import os
import re
from pathlib import Path

from dicom_io.read.limits import Unreadable
from orthanc_plugin.analysis import analyze, load_models
from orthanc_plugin.cli.console import console, errors, progress_bar
from orthanc_plugin.cli.summary import exit_status, print_summary
from orthanc_plugin.config import Settings
from orthanc_plugin.errors import CannotRun
from orthanc_plugin.inputs import Input, find_inputs, printable
from orthanc_plugin.jobs.rules import route, written_by
from orthanc_plugin.report.results import FILES, Analysis, refused
from pipelines.inference.heap import share_memory
from pipelines.inference.models import Models
from pipelines.model.scan import Kind, Unsupported


def run(paths: list[Path], out: Path, pictures: Kind | None, settings: Settings) -> int:
    if not (inputs := find_inputs(paths, pictures, out)):
        raise CannotRun(f"There are no files in {', '.join(map(printable, paths))}.")
    share_memory()
    models = load_models(settings)
    errors.print(f"Networks run on {models.provider}")
    out.mkdir(parents=True, exist_ok=True)
    results = []
    with progress_bar() as bar:
        for source in bar.track(inputs, description="Analysing"):
            analysis = analyze_input(source, models, settings)
            analysis.result.files = [printable(path) for path in source.paths]
            analysis.save(out / folder_name(source.paths[0]))
            for path in source.paths[1:]:  # An earlier run may have had only these B-scans of the volume.
                remove_result(out / folder_name(path))
            results.append((source.name, analysis.result))
    print_summary(results)
    console.print(f"Results are in {printable(out)}", soft_wrap=True)
    return exit_status(results)


def analyze_input(source: Input, models: Models, settings: Settings) -> Analysis:
    try:
        datasets = source.read()
    except (Unsupported, Unreadable) as reason:
        return Analysis(refused(reason))
    way = route(() if source.is_picture else settings.rule, datasets[0], written_by(datasets[0]))
    if way.skip:
        return Analysis(refused(Unsupported(way.refusal(datasets[0]))))
    extras = ["overlay.png", "report.pdf", *settings.report.extras]
    analysis = analyze(datasets, models, settings.methods, way.vouched, extras=extras, limits=settings.limits)
    if analysis.objects and source.is_picture:
        analysis.objects["source.dcm"] = datasets[0]  # The SEG and the SR cite this instance.
    return analysis


def remove_result(folder: Path) -> None:
    for name in FILES:
        (folder / name).unlink(missing_ok=True)
    with contextlib.suppress(OSError):  # The folder is not there, or holds someone's own files.
        folder.rmdir()


def folder_name(path: Path) -> str:
    """Devices name every export alike, so the file's whole path goes into the name."""
    whole = Path(os.path.realpath(path))
    stem = re.sub(r"[^\w.-]+", "_", f"{whole.parent.name[-30:]}_{whole.stem[-30:]}", flags=re.ASCII).lstrip(".-")
    return f"{stem}-{hashlib.sha256(bytes(whole)).hexdigest()[:8]}"
