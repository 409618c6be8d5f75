"""The state of the whole system: as JSON, and for Prometheus."""

import contextlib
import shutil
from collections.abc import Iterator
from typing import Any

import httpx
from fastapi import APIRouter, Response
from prometheus_client import CollectorRegistry, Counter, Gauge, generate_latest

from orthanc_plugin.errors import Outage
from orthanc_plugin.ledger.shown import views
from orthanc_plugin.ledger.shown.views import Show
from orthanc_plugin.ledger.tables import Progress, Role
from orthanc_plugin.report.results import VERSION, Status
from orthanc_plugin.web.operating.health import PATIENCE_S, problems_of
from orthanc_plugin.web.operating.senders import turned_away
from orthanc_plugin.web.site import Site, TheSite, counted

router = APIRouter()

STATUSES = (*Status, Show.WAITING)


def warnings_of(state: dict[str, Any]) -> Iterator[str]:
    if len({(worker["version"], worker["settings"]) for worker in state["workers"] if worker["alive"]}) > 1:
        yield "The workers differ in version or settings, so a result depends on which of them takes the image."
    if twins := state["queue"]["twins"]:
        yield f"Flagged: {counted(twins, 'image')} with a UID that also stands under another patient or study."
    if incomplete := state["queue"]["incomplete"]:
        yield f"Flagged: {counted(incomplete, 'image')} with results that were deleted from Orthanc."
    for destination in state["destinations"]:
        yield from warnings_about(destination)


def warnings_about(destination: dict[str, Any]) -> Iterator[str]:
    name = destination["name"]
    if not destination["configured"]:
        yield f"{name} is no longer configured, so what it is owed is not sent. Give its new name, or forget it."
        return
    if destination["delay"]:
        yield f"{name} is owed {counted(destination['waiting'], 'delivery', 'deliveries')}."
    if withdrawals := destination["refused_withdrawals"]:
        yield f"{name} has refused {counted(withdrawals, 'withdrawal')}, so it may still show what is withdrawn."
    if others := destination["refused"] - withdrawals:
        yield f"{name} has refused {counted(others, 'delivery', 'deliveries')}, in whole or in part."


def instances_in_orthanc(site: Site) -> int | None:
    """Returns None if Orthanc does not tell in time. The page must still come then, since it names the problem."""
    with contextlib.suppress(Outage, httpx.HTTPStatusError):
        answer = site.orthanc.request("GET", "/statistics", timeout=PATIENCE_S).raise_for_status()
        return int(answer.json()["CountInstances"])
    return None


def state_of(site: Site) -> dict[str, Any]:
    read = site.ledger.read
    tally, roles = read(views.tally), read(views.roles)
    held = instances_in_orthanc(site)
    instances = {status.value: sum(size for found, _, _, size in tally if found == status) for status in STATUSES}
    instances |= {"results": roles.get(Role.RESULT, 0), "earlier": roles.get(Role.EARLIER, 0)}
    state = {
        "version": VERSION,
        "problems": problems_of(site),
        "queue": read(views.queue),
        "throughput": read(views.throughput),
        "workers": read(views.worker_list),
        "destinations": read(views.destinations, [destination.label for destination in site.settings.forward]),
        "turned_away": turned_away(site.folder, site.settings),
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


@router.get("/metrics")
def metrics(site: TheSite) -> Response:
    state, registry = state_of(site), CollectorRegistry()

    def gauge(name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(f"retina_{name}", meaning, labels, registry=registry)

    gauge("healthy", "1 if /retina/health finds no problem.").set(not state["problems"])
    gauge("jobs_waiting", "Images and volumes without an outcome yet.").set(state["queue"]["waiting"])
    gauge("oldest_waiting_seconds", "Since the oldest of them arrived.").set(state["queue"]["oldest_seconds"])
    gauge("flagged", "Images whose UID stands twice, or that lost a result.").set(state["queue"]["flagged"])
    gauge("senders_turned_away", "Devices refused in the last 14 days, and still not allowed.").set(
        len(state["turned_away"])
    )
    gauge("free_bytes", "In the data folder.").set(state["free_bytes"])
    if (seconds := state["throughput"]["mean_seconds"]) is not None:
        gauge("job_seconds", "The mean time of a job over the last day.").set(seconds)
    outcomes = gauge("outcomes", "Current outcomes.", "status", "pipeline")
    for group in state["outcomes"]:
        outcomes.labels(group["status"], group["pipeline"] or "none").set(group["count"])
    workers = gauge("workers", "Living workers.", "provider")
    for worker in state["workers"]:
        workers.labels(worker["provider"]).inc(worker["alive"])
    deliveries = gauge("deliveries", "Results and withdrawals for a destination.", "destination", "progress")
    for destination in state["destinations"]:
        for progress in Progress:
            deliveries.labels(destination["name"], progress).set(destination[progress])
    events = Counter("retina_events", "Entries in the audit trail.", ["action"], registry=registry)
    for action, count in site.ledger.read(views.events).items():
        events.labels(action).inc(count)
    return Response(generate_latest(registry), media_type="text/plain; version=0.0.4; charset=utf-8")
