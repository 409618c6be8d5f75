"""Errors as a page for a browser, and as plain text for a program."""

import re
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


def wants_a_page(request: Request) -> bool:
    return "text/html" in request.headers.get("accept", "")


def error_answer(request: Request, status: int, message: str) -> Response:
    if not wants_a_page(request):
        return PlainTextResponse(message, status)
    user = user_of(Role(request.headers.get("x-retina-role", Role.VIEWER)), request.headers.get("x-retina-user", ""))
    heading = HEADINGS.get(status, HTTPStatus(status).phrase)
    of_result = re.match(r"/retina/results/(\w+)", request.url.path)
    job_id = of_result[1] if of_result and status != 404 else None
    response = page("error.html", user, heading=heading, lines=message.splitlines(), job_id=job_id, gone=status == 410)
    response.status_code = status
    return response
