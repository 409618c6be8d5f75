"""The commands and their options. Each imports its work only when it runs, so that `--help` is quick."""

import sys
import traceback
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from orthanc_plugin.cli.console import errors
from orthanc_plugin.errors import CannotRun, Outage
from orthanc_plugin.logs import log_to_stderr, show_tracebacks
from pipelines.inference.manifest import ModelError
from pipelines.lab.data.voc import BadData
from pipelines.model.scan import Kind

if TYPE_CHECKING:
    from orthanc_plugin.config import Settings


def load_settings(path: Path | None, secrets: bool = True) -> "Settings":
    """The settings are checked against the pipelines, which take a second to import."""
    from orthanc_plugin import config

    return config.load_settings(path, secrets=secrets)


app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

Config = Annotated[Path | None, Option(help="Settings, as TOML.", exists=True, dir_okay=False)]
HttpPort = Annotated[int | None, Option(help="For the viewer and the REST API.", show_default="8042", min=1, max=65535)]
DicomPort = Annotated[int | None, Option(help="For C-STORE.", show_default="4242", min=1, max=65535)]
WorkerFolder = Annotated[Path, Option(help="Without PostgreSQL, it holds the ledger.", file_okay=False)]
ServerFolder = Annotated[Path | None, Option(help="The server's or the worker's.", file_okay=False)]
NewOrthanc = Annotated[bool, Option("--new-orthanc", help="Forget images that are gone, and withdraw nothing.")]
Tracebacks = Annotated[
    bool,
    Option(
        "--tracebacks",
        callback=show_tracebacks,
        help="Log the traceback of each failed analysis. It may quote a file's name, or a patient's.",
    ),
]
DATES = ["%Y-%m-%d", "%Y%m%d"]
Pictures = Annotated[Kind | None, Option("--as", help="What JPEG, PNG, TIFF and WebP files show.")]
Data = Annotated[Path | None, Option(help="The folder of public data sets.", exists=True, file_okay=False)]
Grades = Annotated[Path | None, Option(help="uwf: a site's table of graded images.", exists=True, dir_okay=False)]
Boxes = Annotated[Path | None, Option(help="uwf: a site's folder of Pascal VOC boxes.", exists=True, file_okay=False)]


def print_version(wanted: bool) -> None:
    if wanted:
        print(version("orthanc-retina"))
        raise typer.Exit


@app.callback()
def start(_: Annotated[bool, Option("--version", callback=print_version, help="Print the version.")] = False) -> None:
    """Finds retinal lesions in OCT, fundus and ultra-widefield images. Research software, not a medical device."""
    log_to_stderr()


@app.command()
def analyze(
    paths: Annotated[list[Path], Argument(help="Files or folders.", exists=True)],
    out: Annotated[Path, Option(help="Gets a folder for each image or volume.", file_okay=False)],
    pictures: Pictures = None,
    method: Annotated[
        str | None, Option(help="network, or a paper's: knn (fundus), trees or patches (OCT), rcnn (wide field).")
    ] = None,
    config: Config = None,
    _: Tracebacks = False,
) -> None:
    """Analyse files, with no server."""
    from orthanc_plugin.cli.analyze import run

    raise typer.Exit(run(paths, out, pictures, load_settings(config, secrets=False).with_method(method)))


@app.command()
def serve(
    data_dir: Annotated[Path, Option(help="Holds the images, the results and the ledger.", file_okay=False)],
    http_port: HttpPort = None,
    dicom_port: DicomPort = None,
    config: Config = None,
    new_orthanc: NewOrthanc = False,
    _: Tracebacks = False,
) -> None:
    """Run Orthanc, the plugin, a worker and the viewer. Unconfigured, it serves this host only."""
    from orthanc_plugin.cli.serve import run_server

    run_server(data_dir, load_settings(config).with_ports(http_port, dicom_port), new_orthanc)


@app.command()
def worker(config: Config, data_dir: WorkerFolder, new_orthanc: NewOrthanc = False, _: Tracebacks = False) -> None:
    """Attach to a running Orthanc, and analyse its new images. With PostgreSQL, run as many as you need."""
    from orthanc_plugin.cli.serve import run_worker

    run_worker(data_dir, load_settings(config), new_orthanc)


@app.command()
def backfill(
    config: Config,
    data_dir: WorkerFolder,
    first: Annotated[datetime, Option("--from", help="The first study date.", formats=DATES)],
    last: Annotated[datetime, Option("--to", help="The last study date.", formats=DATES)],
    forward: Annotated[bool, Option("--forward", help="Send the results to the destinations too.")] = False,
) -> None:
    """Analyse, at the lowest priority, images that Orthanc held before a worker attached to it."""
    from orthanc_plugin.cli.backfill import run

    run(data_dir, first.date(), last.date(), forward, load_settings(config))


@app.command()
def install(
    config: Config = None,
    orthanc_config: Annotated[Path, Option(help="Orthanc's configuration: a file or a folder.")] = Path("/etc/orthanc"),
    orthanc_user: Annotated[str, Option(help="The name or number of the user that runs Orthanc.")] = "orthanc",
    into: Annotated[Path, Option(help="Gets our script and OHIF.")] = Path("/usr/local/share/orthanc-retina"),
    dry_run: Annotated[bool, Option("--dry-run", help="Only print what would change.")] = False,
    undo: Annotated[bool, Option("--undo", help="Take an installation back.")] = False,
) -> None:
    """Add our pages and the viewer to an existing Orthanc, beside any script that it has."""
    from orthanc_plugin.cli.install import run

    run(load_settings(config, secrets=not undo), orthanc_config, into.absolute(), orthanc_user, undo, dry_run)


@app.command()
def doctor(
    paths: Annotated[list[Path] | None, Argument(help="Files or folders to try the rules on.", exists=True)] = None,
    calling_aet: Annotated[str | None, Option(help="A sender's AE title to check, or to try the files as.")] = None,
    data_dir: ServerFolder = None,
    http_port: HttpPort = None,
    dicom_port: DicomPort = None,
    config: Config = None,
) -> None:
    """Check an installation or, given files, show which rule each meets and what would be analysed."""
    from orthanc_plugin.cli.doctor import check_files, check_installation

    if paths:
        raise typer.Exit(check_files(paths, calling_aet, load_settings(config, secrets=False)))
    settings = load_settings(config).with_ports(http_port, dicom_port)
    raise typer.Exit(check_installation(settings, config, data_dir, calling_aet))


@app.command()
def demo(
    paths: Annotated[
        list[Path] | None, Argument(help="Files or folders to send.", show_default="samples", exists=True)
    ] = None,
    pictures: Pictures = None,
    once: Annotated[bool, Option("--once", help="Exit after printing the findings.")] = False,
    http_port: HttpPort = None,
    dicom_port: DicomPort = None,
    config: Config = None,
    _: Tracebacks = False,
) -> None:
    """Serve from a temporary folder, send images to it, and print links to their overlays."""
    from orthanc_plugin.cli.demo import run

    settings = load_settings(config, secrets=False).with_ports(http_port, dicom_port)
    raise typer.Exit(run(paths or [], pictures, once, settings))


@app.command()
def verify(
    paths: Annotated[list[Path] | None, Argument(help="Folders of results, and of their images.", exists=True)] = None,
    study: Annotated[str | None, Option(help="A Study Instance UID or an accession number, in Orthanc.")] = None,
    rerun: Annotated[bool, Option("--rerun", help="Also analyse each image again.")] = False,
    head: Annotated[str | None, Option(help="A hash that an earlier check of the audit trail printed.")] = None,
    data_dir: ServerFolder = None,
    config: Config = None,
) -> None:
    """Recompute each report's counts and areas from its SEG. With --data-dir, check the audit trail too."""
    from orthanc_plugin.cli.verify import run

    settings = load_settings(config, secrets=bool(study or data_dir or not paths))
    raise typer.Exit(run(paths or [], study, rerun, head, data_dir, settings))


@app.command()
def export(
    paths: Annotated[
        list[Path] | None, Argument(help="Folders of results.", show_default="Orthanc", exists=True)
    ] = None,
    out: Annotated[Path, Option(help="A .csv or .jsonl file.", dir_okay=False)] = Path("results.csv"),
    first: Annotated[datetime | None, Option("--from", help="The first study date.", formats=DATES)] = None,
    last: Annotated[datetime | None, Option("--to", help="The last study date.", formats=DATES)] = None,
    anonymous: Annotated[bool, Option("--anonymous", help="Leave out identifiers, days and free text.")] = False,
    semicolons: Annotated[bool, Option("--semicolons", help="For an Excel that writes decimal commas.")] = False,
    data_dir: ServerFolder = None,
    config: Config = None,
) -> None:
    """Write a row for each outcome, measurement, review and withdrawal, from the reports themselves."""
    from orthanc_plugin.cli.export import run

    days = first.date() if first else None, last.date() if last else None
    run(paths or [], out, *days, anonymous, semicolons, data_dir, load_settings(config, secrets=not paths))


@app.command()
def train(
    target: Annotated[str, Argument(help="A pipeline (fundus, oct, uwf) or one model, such as oct_foci.")],
    out: Annotated[Path, Option(help="The folder of models to write to.", file_okay=False)],
    data: Data = None,
    grades: Grades = None,
    boxes: Boxes = None,
    hold_out: Annotated[
        list[int] | None, Option(help="uwf: a fold of the public graded set to leave out.", min=0, max=3)
    ] = None,
    checkpoints: Annotated[Path, Option(help="A run goes on from its checkpoint here.")] = Path("checkpoints"),
    steps: Annotated[int | None, Option(help="For each network.", show_default="a full run", min=1)] = None,
    minutes: Annotated[float | None, Option(help="Fit each network's run into this time.", min=0.01)] = None,
    seed: Annotated[int, Option(min=0)] = 0,
    further: Annotated[bool, Option("--further", help="Start from the weights in --out, or the shipped ones.")] = False,
    published_backbones: Annotated[
        bool, Option("--published-backbones", help="The papers' own large ResNets, for their methods.")
    ] = False,
) -> None:
    """Train networks, export them as ONNX, and set their thresholds on validation data."""
    from orthanc_plugin.cli.train import Run, run
    from pipelines.lab.data.eyes import Site

    require_data(target, data, grades or boxes, hold_out)
    site, held_out = Site(grades, boxes), tuple(hold_out or ())
    run(target, Run(data, out, checkpoints, steps, minutes, seed, further, published_backbones, site, held_out))


@app.command()
def evaluate(
    pipeline: Kind,
    data: Data = None,
    grades: Grades = None,
    boxes: Boxes = None,
    folds: Annotated[
        list[Path] | None, Option("--folds", help="uwf: models trained with --hold-out; one for each.", exists=True)
    ] = None,
    out: Annotated[Path, Option(help="Gets the plots.", file_okay=False)] = Path("evaluation"),
    validation: Annotated[bool, Option("--validation", help="Use validation data, not test data.")] = False,
    record: Annotated[bool, Option("--record", help="Write the figures into the models' manifest.")] = False,
    repeatability: Annotated[bool, Option("--repeatability", help="Measure that, under simulated retakes.")] = False,
    follow_up: Annotated[bool, Option("--follow-up", help="fundus: measure registration and change.")] = False,
    change_marks: Annotated[bool, Option("--change-marks", help="fundus, uwf: check those on real pairs.")] = False,
    config: Config = None,
) -> None:
    """Measure a pipeline, with 95% intervals by bootstrap over patients."""
    from orthanc_plugin.cli.evaluate import run, run_change_check, run_followup, run_repeatability
    from pipelines.lab.data.eyes import Site

    require_data(pipeline, data, grades or boxes, folds)
    settings = load_settings(config, secrets=False)
    if validation and record:
        raise CannotRun("--record keeps test figures only; leave out --validation.")
    if change_marks + repeatability + follow_up > 1:
        raise CannotRun("Give only one of --change-marks, --follow-up and --repeatability.")
    if change_marks:
        run_change_check(pipeline, data, settings, validation, record)
    elif not (repeatability or follow_up):
        run(pipeline, data, Site(grades, boxes), folds or [], out, settings, validation, record)
    elif not data or (follow_up and (record or pipeline is not Kind.FUNDUS)):
        raise CannotRun("--repeatability and --follow-up need --data; --follow-up is for fundus, and records nothing.")
    elif follow_up:
        run_followup(data, settings, validation)
    else:
        run_repeatability(pipeline, data, settings, record)


@app.command()
def benchmark(
    paths: Annotated[
        list[Path] | None, Argument(help="DICOM files to time.", show_default="generated", exists=True)
    ] = None,
    repeats: Annotated[int, Option(help="Warm runs of each.", min=1)] = 3,
    config: Config = None,
) -> None:
    """Time whole jobs by stage, with their memory, against U-Net with ResNet-34 in PyTorch."""
    from orthanc_plugin.cli.benchmark import run

    run(paths or [], repeats, load_settings(config, secrets=False))


def require_data(target: str, data: Path | None, of_site: Path | None, folds: object) -> None:
    if (of_site or folds) and not target.startswith(Kind.UWF):
        raise CannotRun("--grades, --boxes, --hold-out and --folds are for uwf alone.")
    if not (data or of_site):
        raise CannotRun("Name the public data with --data, or, for uwf, a site's own with --grades or --boxes.")


def main() -> None:
    try:
        app()
    except (BadData, CannotRun, ModelError, OSError, Outage) as error:
        errors.print(f"orthanc-retina: {error}")
        sys.exit(2)
    except Exception:
        traceback.print_exc()
        sys.exit(2)
