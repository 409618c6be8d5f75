"""Tells who a user is, keeps foreign web pages out, passes /retina/ on, serves OHIF, and lists deletions.

Its settings stand beside it, in retina_plugin.json.
Callbacks run on a 100 KiB stack, where an import can crash Orthanc: import only here, at load time.
"""

import base64
import collections
import encodings.idna  # noqa: F401  (a socket would import it late)
import hashlib
import http.client
import importlib
import json
import mimetypes
import sys
import threading
import traceback
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, unquote_plus, urlencode, urlsplit

import orthanc

SETTINGS = json.loads(Path(__file__).with_suffix(".json").read_bytes())
ORTHANC = json.loads(orthanc.GetConfiguration())
SIGNS_IN = ORTHANC.get("AuthenticationEnabled", ORTHANC.get("RemoteAccessAllowed", False))
SECRET_DIGEST = hashlib.sha256(SETTINGS["secret"].encode()).hexdigest()
VIEWER_FILES = {
    path.relative_to(SETTINGS["viewer"]).as_posix(): path
    for path in Path(SETTINGS["viewer"]).rglob("*")
    if path.is_file()
}
MIME_TYPES = mimetypes.MimeTypes().types_map[True] | {".woff2": "font/woff2"}
LOCAL_HOSTS = {"localhost", "127.0.0.1", "[::1]"}
OWN_ORIGIN_ONLY = "default-src 'self' 'unsafe-inline' 'unsafe-eval' blob: data:; frame-ancestors 'self'"
ROLES = ("viewer", "reviewer", "administrator")
SEARCHES = ("/tools/find", "/tools/lookup", "/tools/count-resources")  # these only read, though by POST
PASSED_BACK = ("cache-control", "content-disposition", "content-security-policy", "location", "x-content-type-options")
EXPLORER_LINK = """
$('#lookup').live('pagebeforecreate', function () {
  $('<a data-role="button" data-theme="e" rel="external" href="/retina/">Retinal analysis</a>')
    .prependTo($(this).find('[data-role=content]').first());
});
"""

Handler = Callable[..., None]

RUN = uuid.uuid4().hex
deletions: collections.deque[tuple[int, str]] = collections.deque([(0, "")], maxlen=50_000)
deletions_lock = threading.Lock()
change_callbacks: list[Callable[[int, int, str], None]] = []
explorer_scripts = [EXPLORER_LINK]


class User(NamedTuple):
    name: str | None
    role: str


def user_of(headers: dict[str, str]) -> User | None:
    """None for a proxy's user who has no role. Unless Orthanc has checked a name, anyone could claim it."""
    if not SIGNS_IN:
        return User(None, "viewer" if SETTINGS["roles"] else "administrator")
    scheme, _, credentials = headers.get("authorization", "").partition(" ")
    name = base64.b64decode(credentials).decode(errors="replace").partition(":")[0] if scheme == "Basic" else None
    if not (proxy := SETTINGS["proxy"]) or name != proxy["name"]:
        return User(name, SETTINGS["roles"].get(name, "viewer"))
    name = headers.get(proxy["user_header"].lower(), "").strip()
    groups = {group.strip() for group in headers.get(proxy["groups_header"].lower(), "").split(",")} | {"*"}
    roles = [SETTINGS["roles"].get(name), *(role for role, own in proxy["groups"].items() if groups & set(own))]
    return User(name, max(filter(None, roles), key=ROLES.index)) if name and any(roles) else None


def is_from_own_page(headers: dict[str, str], reads: bool) -> bool:
    """A browser also runs other sites' pages, and sends their requests with the user's password."""
    host, origin, site = headers.get("host", "").lower(), headers.get("origin"), headers.get("sec-fetch-site")
    if SETTINGS["guards_orthanc"] and not SIGNS_IN and not {host, host.rpartition(":")[0]} & LOCAL_HOSTS:
        return False  # a foreign name that was pointed at this host
    if site in ("cross-site", "same-site") and headers.get("sec-fetch-dest") != "document":
        return False  # another site may link to us, but not embed us
    if origin is not None:  # a proxy may have rewritten the host
        return site == "same-origin" or urlsplit(origin).netloc.lower() in (host, headers.get("x-forwarded-host"))
    # <img src="/patients/ID?_method=delete"> has no Origin, and arrives here as DELETE.
    return reads or not headers.get("user-agent", "").startswith("Mozilla/")


def allow(uri: str, **request: Any) -> bool:
    reads, user = request["method"] == orthanc.HttpMethod.GET, user_of(request["headers"])
    if user is None or not is_from_own_page(request["headers"], reads):
        return False
    posts = request["method"] == orthanc.HttpMethod.POST
    return user.role == "administrator" or reads or (posts and (uri in SEARCHES or uri.startswith("/retina/")))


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


def route(pattern: str) -> Callable[[Handler], Handler]:
    """In a hospital's own Orthanc we have no filter, so each route checks for itself."""

    def register(handle: Handler) -> Handler:
        def checked(output: orthanc.RestOutput, uri: str, **request: Any) -> None:
            user = user_of(request["headers"])
            if user and is_from_own_page(request["headers"], request["method"] == "GET"):
                handle(output, uri, user, request)
            else:
                output.SendHttpStatusCode(403)

        orthanc.RegisterRestCallback(pattern, checked)
        return handle

    return register


def run_existing_script(path: Path) -> None:
    """Orthanc takes one script, one change callback and one Explorer extension, so we collect the other's."""
    own = orthanc.RegisterOnChangeCallback, orthanc.ExtendOrthancExplorer
    vars(orthanc).update(
        RegisterOnChangeCallback=change_callbacks.append, ExtendOrthancExplorer=explorer_scripts.append
    )
    sys.path.insert(0, str(path.absolute().parent))
    importlib.import_module(path.stem)
    vars(orthanc).update(RegisterOnChangeCallback=own[0], ExtendOrthancExplorer=own[1])


def on_change(change: int, level: int, resource: str) -> None:
    if change == orthanc.ChangeType.DELETED and level == orthanc.ResourceType.INSTANCE:
        with deletions_lock:
            deletions.append((deletions[-1][0] + 1, resource))
    for callback in change_callbacks:
        try:
            callback(change, level, resource)
        except Exception:
            orthanc.LogError(traceback.format_exc())


if SETTINGS["existing_script"]:
    run_existing_script(Path(SETTINGS["existing_script"]))
if SETTINGS["guards_orthanc"]:
    orthanc.RegisterIncomingHttpRequestFilter(allow)
orthanc.RegisterOnChangeCallback(on_change)
orthanc.ExtendOrthancExplorer("\n;".join(explorer_scripts))


@route(r"/retina/deleted/(\w+)/([0-9]+)")
def list_deletions(output: orthanc.RestOutput, uri: str, user: User, request: dict[str, Any]) -> None:
    """Since a position in one run of Orthanc. `whole` is false if some may have been missed."""
    run, since = request["groups"][0], int(request["groups"][1])
    with deletions_lock:
        position, whole = deletions[-1][0], run == RUN and since >= deletions[0][0]
        ids = [own for number, own in deletions if number > since] if whole and since < position else []
    listed = {"run": RUN, "position": position, "whole": whole, "instances": ids}
    answer(output, 200, json.dumps(listed).encode(), "application/json")


@route("/retina/orthanc")
def list_settings(output: orthanc.RestOutput, uri: str, user: User, request: dict[str, Any]) -> None:
    stated = {key: ORTHANC[key] for key in SETTINGS["for_doctor"] if key in ORTHANC}
    answer(
        output,
        200,
        json.dumps(stated | {"AuthenticationEnabled": SIGNS_IN, "SecretDigest": SECRET_DIGEST}).encode(),
        "application/json",
    )


@route("/retina/viewer(/.*|)")
def serve_viewer(output: orthanc.RestOutput, uri: str, user: User, request: dict[str, Any]) -> None:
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
    output.AnswerBuffer(path.read_bytes(), MIME_TYPES.get(path.suffix, "application/octet-stream"))


if not SETTINGS["has_ohif"]:
    route("/ohif(/.*|)")(serve_viewer)


# The first route that matches is taken, so this one stands last.
@route("/retina(/.*)?")
def pass_on(output: orthanc.RestOutput, uri: str, user: User, request: dict[str, Any]) -> None:
    query = urlencode({key: unquote_plus(value) for key, value in request.get("get", {}).items()})
    headers = {
        "Content-Type": request["headers"].get("content-type", ""),
        "Accept": request["headers"].get("accept", ""),
        "X-Retina-Secret": SETTINGS["secret"],
        "X-Retina-User": quote(user.name or ""),
        "X-Retina-Role": user.role,
    }
    pages = http.client.HTTPConnection("127.0.0.1", SETTINGS["page_port"], timeout=120)
    try:
        pages.request(request["method"], f"{quote(uri)}?{query}", request.get("body"), headers)
        reply = pages.getresponse()
        body = reply.read()
    except (OSError, http.client.HTTPException):
        answer(output, 503, b"orthanc-retina is not running on Orthanc's host.\n")
        return
    finally:
        pages.close()
    for name in PASSED_BACK:
        if value := reply.getheader(name):
            output.SetHttpHeader(name, value)
    answer(output, reply.status, body, reply.getheader("content-type", "text/plain"))
