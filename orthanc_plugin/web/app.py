"""The pages' server. It answers only what our script passes on from Orthanc."""

import socket
import threading
from collections.abc import Awaitable, Callable

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.responses import PlainTextResponse
from sqlalchemy.exc import DBAPIError
from starlette.exceptions import HTTPException  # the router raises this one for an unknown address

from orthanc_plugin.errors import Outage
from orthanc_plugin.ledger.ledger import cause_of
from orthanc_plugin.web.clinic import rates, result, review, same_patient, worklist
from orthanc_plugin.web.error_page import error_answer
from orthanc_plugin.web.followup import follow_up
from orthanc_plugin.web.gate import Gate
from orthanc_plugin.web.operating import actions, deletions, health, monitoring, status, withdrawals
from orthanc_plugin.web.site import Site

HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; "
    "base-uri 'none'; frame-ancestors 'self'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
OPEN = "/retina/health"  # A container's health check needs no secret for it, since it names no patient.
NOT_FROM_ORTHANC = (
    "Open /retina/ on Orthanc. If you did, run `orthanc-retina install` again, restart Orthanc, and run `doctor`."
)


def application(site: Site) -> FastAPI:
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    app.state.site, gate = site, Gate(site.orthanc)
    for_staff = status, actions, withdrawals, deletions, monitoring, health, rates
    for module in (*for_staff, worklist, result, review, follow_up, same_patient):
        app.include_router(module.router, prefix="/retina")

    @app.middleware("http")
    async def guard(request: Request, proceed: Callable[[Request], Awaitable[Response]]) -> Response:
        # The host's name keeps out a foreign page whose own name was pointed at this host.
        is_open = request.scope["path"] == OPEN and request.url.hostname == "127.0.0.1"
        if not (is_open or await run_in_threadpool(gate.admits, request.headers.get("x-retina-secret", ""))):
            return PlainTextResponse(NOT_FROM_ORTHANC, 403)
        response = await proceed(request)
        for name, value in HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    @app.exception_handler(HTTPException)
    def refuse(request: Request, error: HTTPException) -> Response:
        return error_answer(request, error.status_code, error.detail)

    @app.exception_handler(RequestValidationError)
    def explain(request: Request, error: RequestValidationError) -> Response:
        return error_answer(request, 400, "\n".join(f"{fault['loc'][-1]}: {fault['msg']}" for fault in error.errors()))

    @app.exception_handler(DBAPIError)
    @app.exception_handler(Outage)
    def excuse(request: Request, error: Exception) -> Response:
        cause = f"The database fails: {cause_of(error)}." if isinstance(error, DBAPIError) else str(error)
        return error_answer(request, 503, cause)

    @app.exception_handler(Exception)
    def apologise(request: Request, _: Exception) -> Response:
        """This handler runs outside the guard, and uvicorn logs the traceback afterwards."""
        response = error_answer(request, 500, "The page could not be made. The server's log says why.")
        response.headers.update(HEADERS)
        return response

    return app


def serve_pages(site: Site, listener: socket.socket) -> None:
    # There is no access log, since a search holds a patient's name.
    config = uvicorn.Config(application(site), log_config=None, access_log=False, lifespan="off", ws="none")
    threading.Thread(target=uvicorn.Server(config).run, args=([listener],), name="pages", daemon=True).start()
