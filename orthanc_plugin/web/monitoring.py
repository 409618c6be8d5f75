"""The state of the whole system: as JSON, as a verdict, and for Prometheus."""

import contextlib
import shutil
from collections.abc import Iterator
from typing import Any

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse
from prometheus_client import CollectorRegistry, Counter, Gauge, generate_latest
from sqlalchemy.exc import DBAPIError

from orthanc_plugin.data_folder import LEAST_FREE_BYTES
from orthanc_plugin.errors import Outage
from orthanc_plugin.ledger import views
from orthanc_plugin.ledger.ledger import cause_of
from orthanc_plugin.ledger.tables import Progress, Role
from orthanc_plugin.ledger.views import Show
from orthanc_plugin.results import VERSION, Status
from orthanc_plugin.web.site import Site, TheSite

router = APIRouter()

STATUSES = (*Status, Show.WAITING)


def problems_of(site: Site) -> Iterator[str]:
    """What keeps new images from getting results."""
    try:
        site.orthanc.get("/system")
    except Outage as error:
        yield str(error)
    if (free := shutil.disk_usage(site.folder.root).free) < LEAST_FREE_BYTES:
        yield f"Only {free / 1e6:.0f} MB are free in the data folder."
    try:
        alive = [worker for worker in site.ledger.read(views.worker_list) if worker["alive"]]
    except DBAPIError as error:
        yield f"The database fails: {cause_of(error)}."
        return
    if not alive:
        yield "No worker is alive."
    yield from (worker["trouble"] for worker in alive if worker["trouble"])


def warnings_of(state: dict[str, Any]) -> Iterator[str]:
    if len({(worker["version"], worker["settings"]) for worker in state["workers"] if worker["alive"]}) > 1:
        yield "The workers differ in version or settings, so a result depends on which of them takes the image."
    if flagged := state["queue"]["flagged"]:
        yield f"{flagged} images have a UID that also stands under another patient or study."
    for own in state["destinations"]:
        if not own["configured"]:
            yield f"{own['name']} is no longer configured, so what it is owed is not sent."
        elif own["delay"]:
            yield f"{own['name']} is owed {own['waiting']} deliveries."


def state_of(site: Site) -> dict[str, Any]:
    read = site.ledger.read
    tally, roles, held = read(views.tally), read(views.roles), None
    with contextlib.suppress(Outage):
        held = site.orthanc.get("/statistics")["CountInstances"]
    instances = {status.value: sum(size for own, _, _, size in tally if own == status) for status in STATUSES}
    instances |= {"results": roles.get(Role.RESULT, 0), "earlier": roles.get(Role.EARLIER, 0)}
    state = {
        "version": VERSION,
        "problems": list(dict.fromkeys(problems_of(site))),
        "queue": read(views.queue),
        "throughput": read(views.throughput),
        "workers": read(views.worker_list),
        "destinations": read(views.destinations, [own.label for own in site.settings.forward]),
        "outcomes": [{"status": status, "pipeline": pipeline, "count": count} for status, pipeline, count, _ in tally],
        "instances": instances,
        "in_orthanc": held,
        "unaccounted": None if held is None else held - sum(instances.values()),
        "free_bytes": shutil.disk_usage(site.folder.root).free,
    }
    return state | {"warnings": list(warnings_of(state))}


@router.get("/api/status")
def status(site: TheSite) -> dict[str, Any]:
    return state_of(site)


@router.get("/health")
def health(site: TheSite) -> Response:
    """A destination that is down is no problem here: its results wait, and a restart would not help."""
    problems = list(dict.fromkeys(problems_of(site)))
    return JSONResponse({"healthy": not problems, "problems": problems}, 503 if problems else 200)


@router.get("/metrics")
def metrics(site: TheSite) -> Response:
    state, registry = state_of(site), CollectorRegistry()

    def gauge(name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(f"retina_{name}", meaning, labels, registry=registry)

    gauge("healthy", "1 if /retina/health finds no problem.").set(not state["problems"])
    gauge("jobs_waiting", "Images and volumes without an outcome yet.").set(state["queue"]["waiting"])
    gauge("oldest_waiting_seconds", "Since the oldest of them arrived.").set(state["queue"]["oldest_seconds"])
    gauge("flagged", "Images whose UID stands under two patients or studies.").set(state["queue"]["flagged"])
    gauge("free_bytes", "In the data folder.").set(state["free_bytes"])
    if (seconds := state["throughput"]["mean_seconds"]) is not None:
        gauge("job_seconds", "The mean time of a job over the last day.").set(seconds)
    outcomes = gauge("outcomes", "Current outcomes.", "status", "pipeline")
    for own in state["outcomes"]:
        outcomes.labels(own["status"], own["pipeline"] or "none").set(own["count"])
    workers = gauge("workers", "Living workers.", "provider")
    for own in state["workers"]:
        workers.labels(own["provider"]).inc(own["alive"])
    deliveries = gauge("deliveries", "Results and withdrawals for a destination.", "destination", "progress")
    for own in state["destinations"]:
        for progress in Progress:
            deliveries.labels(own["name"], progress).set(own[progress])
    events = Counter("retina_events", "Entries in the audit trail.", ["action"], registry=registry)
    for action, count in site.ledger.read(views.events).items():
        events.labels(action).inc(count)
    return Response(generate_latest(registry), media_type="text/plain; version=0.0.4; charset=utf-8")
