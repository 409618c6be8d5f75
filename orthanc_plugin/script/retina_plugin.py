"""Wakes the worker, keeps foreign web pages out, and serves OHIF.

Callbacks run on a 100 KiB stack, where an import can crash Orthanc: import only here, at load time.
"""

import contextlib
import json
import mimetypes
import os
from pathlib import Path
from typing import Any

import orthanc

SETTINGS = json.loads(orthanc.GetConfiguration())["Retina"]
VIEWER = Path(SETTINGS["Viewer"])
VIEWER_FILES = {path.relative_to(VIEWER).as_posix(): path for path in VIEWER.rglob("*") if path.is_file()}
MIME_TYPES = mimetypes.MimeTypes().types_map[True] | {".woff2": "font/woff2"}
LOCAL_HOSTS = {"localhost", "127.0.0.1", "[::1]"}
OWN_ORIGIN_ONLY = "default-src 'self' 'unsafe-inline' 'unsafe-eval' blob: data:; frame-ancestors 'self'"


def on_change(change: int, level: int, resource: str) -> None:
    """Only a hint, which never waits: the worker reads the change log, where deletions do not show."""
    if level != orthanc.ResourceType.INSTANCE or change not in (
        orthanc.ChangeType.NEW_INSTANCE,
        orthanc.ChangeType.DELETED,
    ):
        return
    deleted = resource if change == orthanc.ChangeType.DELETED else ""
    with contextlib.suppress(OSError):  # no worker is listening, or it is far behind
        pipe = os.open(SETTINGS["WakePipe"], os.O_WRONLY | os.O_NONBLOCK)
        try:
            os.write(pipe, f"{deleted}\n".encode())
        finally:
            os.close(pipe)


def allow(uri: str, **request: Any) -> bool:
    """A browser on this host also runs other sites' pages, and sends their requests from here."""
    headers = request["headers"]
    host, origin = headers.get("host", "").lower(), headers.get("origin")
    if host not in LOCAL_HOSTS and host.rpartition(":")[0] not in LOCAL_HOSTS:
        return False  # a foreign name that was pointed at this host
    if headers.get("sec-fetch-site") in ("cross-site", "same-site") and headers.get("sec-fetch-dest") != "document":
        return False  # another site may link to us, but not embed us
    if origin is not None:
        return bool(origin == f"http://{host}")
    # <img src="/patients/ID?_method=delete"> has no Origin, and arrives here as DELETE.
    return request["method"] == orthanc.HttpMethod.GET or not headers.get("user-agent", "").startswith("Mozilla/")


def serve_viewer(output: orthanc.RestOutput, uri: str, **request: Any) -> None:
    if request["method"] != "GET":
        output.SendMethodNotAllowed("GET")
        return
    name = uri.removeprefix("/ohif").strip("/")
    path = VIEWER_FILES.get(name if "." in name else "index.html")  # the page itself handles its routes
    if path is None:
        output.SendHttpStatusCode(404)
        return
    output.SetHttpHeader("Content-Security-Policy", OWN_ORIGIN_ONLY)
    output.SetHttpHeader("Cache-Control", "max-age=3600" if ".bundle." in name else "no-cache")
    output.AnswerBuffer(path.read_bytes(), MIME_TYPES.get(path.suffix, "application/octet-stream"))


orthanc.RegisterOnChangeCallback(on_change)
orthanc.RegisterIncomingHttpRequestFilter(allow)
orthanc.RegisterRestCallback("/ohif(/.*)?", serve_viewer)
