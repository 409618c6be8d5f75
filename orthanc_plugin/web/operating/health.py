"""What keeps new images from getting results. The verdict comes in time, even if a part that it asks is frozen."""

import asyncio
import shutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait

import httpx
from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse
from sqlalchemy.exc import DBAPIError

from orthanc_plugin.data_folder import LEAST_FREE_BYTES
from orthanc_plugin.errors import Outage
from orthanc_plugin.ledger.ledger import cause_of
from orthanc_plugin.ledger.shown import views
from orthanc_plugin.web.site import Site, site_of

router = APIRouter()

PATIENCE_S = 5


def problems_of_orthanc(site: Site) -> list[str]:
    try:
        site.orthanc.last_change()  # unlike /system, this needs Orthanc's index too
    except Outage as error:
        return [str(error)]
    except httpx.HTTPStatusError as error:
        return [f"Orthanc cannot read its index (HTTP {error.response.status_code})."]
    return []


def problems_of_disk(site: Site) -> list[str]:
    free = shutil.disk_usage(site.folder.root).free
    return [f"Only {free / 1e6:.0f} MB are free in the data folder."] if free < LEAST_FREE_BYTES else []


def problems_of_workers(site: Site) -> list[str]:
    try:
        alive = [worker for worker in site.ledger.read(views.worker_list) if worker["alive"]]
    except DBAPIError as error:
        return [f"The database fails: {cause_of(error)}."]
    return [worker["trouble"] for worker in alive if worker["trouble"]] if alive else ["No worker is alive."]


CHECKS: dict[str, Callable[[Site], list[str]]] = {
    "Orthanc": problems_of_orthanc,
    "The data folder": problems_of_disk,
    "The database": problems_of_workers,
}
# Each check has one thread, so a frozen part holds up no other check, and threads do not pile up behind it.
THREADS = {part: ThreadPoolExecutor(1, "health") for part in CHECKS}


def problems_of(site: Site) -> list[str]:
    asked = {part: THREADS[part].submit(check, site) for part, check in CHECKS.items()}
    _, silent = wait(asked.values(), PATIENCE_S)
    problems = []
    for part, future in asked.items():
        future.cancel()
        problems += [f"{part} does not answer within {PATIENCE_S} s."] if future in silent else future.result()
    return list(dict.fromkeys(problems))


@router.api_route("/health", methods=["GET", "HEAD"])
async def health(request: Request) -> Response:
    """A destination that is down is no problem here: its results wait, and a restart would not help.

    It needs none of the pages' threads, which may all be waiting for what is frozen.
    """
    problems = await asyncio.to_thread(problems_of, site_of(request))
    return JSONResponse({"healthy": not problems, "problems": problems}, 503 if problems else 200)
