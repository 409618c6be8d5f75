"""All that we register with Orthanc: it passes /retina/ on, serves the viewer, and lists deletions."""

import collections
import encodings.idna  # noqa: F401  (a socket would import it late)
import hashlib
import http.client
import json
import mimetypes
import threading
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

import orthanc

from .answers import Request, answer, answer_json, ask_for_token, excuse, query_of, redirect
from .existing import explorer_scripts, pass_change_on, run_existing_script
from .profiles import VIEWER_PREFACE, needs_fresh_token
from .settings import ORTHANC, SETTINGS, SIGNS_IN
from .users import Refused, User, allow, require_own_page, user_of

Handler = Callable[[orthanc.RestOutput, str, Request], None]
UserHandler = Callable[[orthanc.RestOutput, str, User, Request], None]

VIEWER_FILES = {
    path.relative_to(SETTINGS["viewer"]).as_posix(): path
    for path in Path(SETTINGS["viewer"]).rglob("*")
    if path.is_file()
}
MIME_TYPES = mimetypes.MimeTypes().types_map[True] | {".woff2": "font/woff2"}
OWN_ORIGIN_ONLY = "default-src 'self' 'unsafe-inline' 'unsafe-eval' blob: data:; frame-ancestors 'self'"
PASSED_BACK = ("cache-control", "content-disposition", "content-security-policy", "location", "x-content-type-options")
EXPLORER_LINK = """
$('#lookup').live('pagebeforecreate', function () {
  $('<a data-role="button" data-theme="e" rel="external" href="/retina/">Retinal analysis</a>')
    .prependTo($(this).find('[data-role=content]').first());
});
"""

RUN = uuid.uuid4().hex
deletions: collections.deque[tuple[int, str]] = collections.deque([(0, "")], maxlen=50_000)
deletions_lock = threading.Lock()


def route(pattern: str) -> Callable[[Handler], None]:
    """In a hospital's own Orthanc we have no filter, so each route checks for itself."""

    def register(handle: Handler) -> None:
        def checked(output: orthanc.RestOutput, uri: str, **request: Any) -> None:
            try:
                require_own_page(request["headers"], request["method"] == "GET")
                handle(output, uri, request)
            except Refused as refusal:
                excuse(output, request, 403, str(refusal))

        orthanc.RegisterRestCallback(pattern, checked)

    return register


def for_users(handle: UserHandler) -> Handler:
    def identified(output: orthanc.RestOutput, uri: str, request: Request) -> None:
        if needs_fresh_token(request["headers"]):
            ask_for_token(output, request)
        else:
            handle(output, uri, user_of(request["headers"]), request)

    return identified


def on_change(change: int, level: int, resource: str) -> None:
    if change == orthanc.ChangeType.DELETED and level == orthanc.ResourceType.INSTANCE:
        with deletions_lock:
            deletions.append((deletions[-1][0] + 1, resource))
    pass_change_on(change, level, resource)


if SETTINGS["existing_script"]:
    run_existing_script(Path(SETTINGS["existing_script"]))
if SETTINGS["guards_orthanc"]:
    orthanc.RegisterIncomingHttpRequestFilter(allow)
orthanc.RegisterOnChangeCallback(on_change)
orthanc.ExtendOrthancExplorer("\n;".join([EXPLORER_LINK, *explorer_scripts]))


@route(r"/retina/deleted/(\w+)/([0-9]+)")
@for_users
def list_deletions(output: orthanc.RestOutput, uri: str, user: User, request: Request) -> None:
    """Lists the deletions since a position in one run of Orthanc. `whole` is false if some may have been missed."""
    run, since = request["groups"][0], int(request["groups"][1])
    with deletions_lock:
        position, whole = deletions[-1][0], run == RUN and since >= deletions[0][0]
        ids = [deleted for number, deleted in deletions if number > since] if whole and since < position else []
    answer_json(output, {"run": RUN, "position": position, "whole": whole, "instances": ids})


@route("/retina/orthanc")
@for_users
def list_settings(output: orthanc.RestOutput, uri: str, user: User, request: Request) -> None:
    """Tells Orthanc's settings to `doctor`, and the secret's digest to the pages, which check the secret by it."""
    stated = {key: ORTHANC[key] for key in SETTINGS["for_doctor"] if key in ORTHANC}
    digest = hashlib.sha256(SETTINGS["secret"].encode()).hexdigest()
    answer_json(output, stated | {"AuthenticationEnabled": SIGNS_IN, "SecretDigest": digest})


@route("/retina/study/([0-9a-f-]+)")
@for_users
def open_patient(output: orthanc.RestOutput, uri: str, user: User, request: Request) -> None:
    """Serves a button in Orthanc Explorer 2, which would put a patient's ID into an address without escaping it."""
    try:
        study = orthanc.RestApiGet(f"/studies/{request['groups'][0]}").decode(errors="replace")
    except Exception:  # What is raised differs between versions.
        excuse(output, request, 404, "There is no such study.")
        return
    patient = json.loads(study, strict=False)["PatientMainDicomTags"]
    redirect(output, f"/retina/worklist?{urlencode({'q': patient.get('PatientID') or patient.get('PatientName', '')})}")


@route("/retina/viewer(/.*|)")
def serve_viewer(output: orthanc.RestOutput, uri: str, request: Request) -> None:
    """The viewer's files hold nothing of a patient, so it does not matter who asks."""
    if request["method"] != "GET":
        output.SendMethodNotAllowed("GET")
        return
    name = request["groups"][0].strip("/")
    path = VIEWER_FILES.get(name if "." in name else "index.html")  # the page itself handles its routes
    if path is None:
        output.SendHttpStatusCode(404)
        return
    output.SetHttpHeader("Content-Security-Policy", OWN_ORIGIN_ONLY)
    output.SetHttpHeader("Cache-Control", "max-age=3600" if ".bundle." in name else "no-cache")
    preface = VIEWER_PREFACE if name == "app-config.js" else b""
    output.AnswerBuffer(preface + path.read_bytes(), MIME_TYPES.get(path.suffix, "application/octet-stream"))


def lead_to_viewer(output: orthanc.RestOutput, uri: str, request: Request) -> None:
    """Links to /ohif/ stand in bookmarks and in other systems."""
    path, query = quote(request["groups"][0].lstrip("/")), query_of(request)
    redirect(output, f"/retina/viewer/{path}{'?' * bool(query)}{query}")


if not SETTINGS["has_ohif"]:
    route("/ohif(/.*|)")(lead_to_viewer)


# The first route that matches is taken, so this one stands last.
@route("/retina(/.*)?")
@for_users
def pass_on(output: orthanc.RestOutput, uri: str, user: User, request: Request) -> None:
    headers = {
        "Content-Type": request["headers"].get("content-type", ""),
        "Accept": request["headers"].get("accept", ""),
        "X-Retina-Secret": SETTINGS["secret"],
        "X-Retina-User": quote(user.name or ""),
        "X-Retina-Role": user.role,
    }
    pages = http.client.HTTPConnection(SETTINGS["page_host"], SETTINGS["page_port"], timeout=120)
    try:
        pages.request(request["method"], f"{quote(uri)}?{query_of(request)}", request.get("body"), headers)
        reply = pages.getresponse()
        body = reply.read()
    except (OSError, http.client.HTTPException):
        excuse(output, request, 503, f"No worker answers at {pages.host}, port {pages.port}. It may not be running.")
        return
    finally:
        pages.close()
    for name in PASSED_BACK:
        if value := reply.getheader(name):
            output.SetHttpHeader(name, value)
    answer(output, reply.status, body, reply.getheader("content-type", "text/plain"))
