"""What our account and our pages need of Orthanc, and of its authorization plugin."""

import json
from collections.abc import Iterator

import httpx

from orthanc_plugin.host.attachment import probe
from orthanc_plugin.jobs.orthanc import Orthanc

# An empty permission lets everyone through to our script, which then asks the plugin who they are.
PAGE_RULES = [["get", "^/retina(/.*)?$", ""], ["post", "^/retina/.*$", ""], ["get", "^/auth/user/profile$", ""]]
RULES = [*PAGE_RULES, ["post", "^/instances/[a-f0-9-]+/reconstruct$", "all|modify"]]
RULES_TO_ADD = (
    'In the "Authorization" section of Orthanc\'s configuration, set "CheckedLevel": "studies" unless a level is set, '
    f'and add "ExtraPermissions": {json.dumps(RULES)}'
)
OUR_REFUSAL = "orthanc-retina: "
NO_INSTANCE = "/instances/" + "-".join(["00000000"] * 5)
# None of these changes anything: the upload is empty, and the instance does not exist.
CALLS = {
    ("GET", "/changes?limit=1"): "read the change log (permission view)",
    ("GET", "/instances?since=0&limit=1"): "list instances (permission view, and the label *)",
    ("POST", "/instances"): "store results (permission upload)",
    ("DELETE", NO_INSTANCE): "delete its results (permission delete)",
}


def has_plugin(orthanc: Orthanc) -> bool:
    return "authorization" in orthanc.get("/plugins")


def is_refused(answer: httpx.Response) -> bool:
    """Whether Orthanc or a plugin refused the request before our script was asked."""
    return answer.status_code == httpx.codes.FORBIDDEN and not answer.text.startswith(OUR_REFUSAL)


def forbidden_calls(orthanc: Orthanc) -> list[str]:
    return [words for (method, path), words in CALLS.items() if is_refused(probe(orthanc, method, path))]


def forbidden_routes(orthanc: Orthanc, token_header: str) -> Iterator[str]:
    """Yields the routes of `RULES` that are closed. The pages are tried without a token, as a browser first does."""
    for method, path in (("GET", "/retina/orthanc"), ("POST", "/retina/orthanc"), ("GET", "/auth/user/profile")):
        answer = probe(orthanc, method, path, without=token_header)
        if is_refused(answer):
            yield f"{method} {path.removesuffix('orthanc')}"
    if is_refused(probe(orthanc, "POST", f"{NO_INSTANCE}/reconstruct")):
        yield "POST /instances/ID/reconstruct (permission modify), which puts a corrected name in the index"
