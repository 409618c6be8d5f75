"""Errors as a page for a browser, and as plain text for a program."""

from http import HTTPStatus

from fastapi import Request, Response
from fastapi.responses import PlainTextResponse

from orthanc_plugin.config.access import Role
from orthanc_plugin.web.site import page, user_of

HEADINGS = {
    400: "Something in the request is wrong",
    403: "Not allowed",
    404: "Not found",
    409: "Nothing was changed",
    410: "Withdrawn",
    503: "Not available at present",
}


def error_answer(request: Request, status: int, message: str) -> Response:
    if "text/html" not in request.headers.get("accept", ""):
        return PlainTextResponse(message, status)
    user = user_of(Role(request.headers.get("x-retina-role", Role.VIEWER)), request.headers.get("x-retina-user", ""))
    heading = HEADINGS.get(status, HTTPStatus(status).phrase)
    # A form on a result's page leads back to that page, which shows the result as it now stands.
    parent = request.url.path.rpartition("/")[0]
    result = parent if parent.startswith("/retina/results/") and status not in (404, 410) else None
    response = page("error.html", user, heading=heading, lines=message.splitlines(), result=result)
    response.status_code = status
    return response
