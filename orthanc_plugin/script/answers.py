"""The answers that the script gives by itself."""

import html
import json
import string
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote_plus, urlencode

import orthanc

Request = dict[str, Any]

SIGN_IN = string.Template(Path(__file__).with_name("sign_in.html").read_text())
EXCUSE = """<!doctype html><html lang="en"><meta charset="utf-8"><title>orthanc-retina</title>
<body style="font: 15px/1.4 system-ui, sans-serif; margin: 2em"><h1>orthanc-retina</h1><p>{}</p>
<p><a href="/" target="_blank">Open Orthanc</a></p></body></html>"""


def answer(output: orthanc.RestOutput, status: int, body: bytes, mime_type: str = "text/plain") -> None:
    if status == 200:
        output.AnswerBuffer(body, mime_type)
        return
    output.SetHttpHeader("Content-Type", mime_type)
    send: Callable[..., None] = getattr(output, "SendHttpStatus")  # noqa: B009  (no one stub fits every version)
    try:
        send(status, body)
    except TypeError:  # as in version 4.0 of the Python plugin
        send(status, body.decode(), len(body))


def answer_json(output: orthanc.RestOutput, value: object) -> None:
    output.AnswerBuffer(json.dumps(value).encode(), "application/json")


def excuse(output: orthanc.RestOutput, request: Request, status: int, words: str) -> None:
    """`doctor` tells our refusals from those of a plugin by the first word."""
    if "text/html" in request["headers"].get("accept", ""):
        answer(output, status, EXCUSE.format(html.escape(words)).encode(), "text/html")
    else:
        answer(output, status, f"orthanc-retina: {words}\n".encode())


def redirect(output: orthanc.RestOutput, location: str) -> None:
    output.SetHttpHeader("Location", location)
    answer(output, 302, b"")


def query_of(request: Request) -> str:
    """Orthanc hands the values over as they were written."""
    return urlencode({key: unquote_plus(value) for key, value in request.get("get", {}).items()})


def ask_for_token(output: orthanc.RestOutput, request: Request) -> None:
    """Answers with a page that copies the browser's token to a cookie and repeats the request, a form's included."""
    fields = parse_qsl(request.get("body", b"").decode(errors="replace"), keep_blank_values=True)
    inputs = (f'<input type="hidden" name="{html.escape(name)}" value="{html.escape(text)}">' for name, text in fields)
    output.SetHttpHeader("Cache-Control", "no-store")
    output.SetHttpHeader(
        "Content-Security-Policy", "default-src 'none'; script-src 'unsafe-inline'; frame-ancestors 'self'"
    )
    answer(output, 200, SIGN_IN.substitute(method=request["method"], inputs="".join(inputs)).encode(), "text/html")
