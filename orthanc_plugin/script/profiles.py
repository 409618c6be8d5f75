"""Asks Orthanc's authorization plugin whose a token is."""

import contextlib
import functools
import http.client
import json
import ssl
from pathlib import Path
from typing import Any

from .settings import AUTHORIZATION, ORTHANC, SIGNS_IN

HAS_PROFILES = bool({"WebServiceRootUrl", "WebServiceUserProfileUrl"} & set(AUTHORIZATION or ()))
# Orthanc Explorer 2 then keeps the user's token in the browser's storage, and a link or a form does not send it.
TOKEN_IS_IN_BROWSER = HAS_PROFILES and not SIGNS_IN
TOKEN_HEADERS = {
    "authorization",
    "token",
    *(name.lower() for name in (AUTHORIZATION or {}).get("TokenHttpHeaders", ())),
}
VIEWER_PREFACE = Path(__file__).with_name("browser_token.js").read_bytes() if TOKEN_IS_IN_BROWSER else b""
# These two are set by sign_in.html.
TOKEN_COOKIE, FRESH_COOKIE = "retina-token", "retina-fresh"

# Orthanc's certificate is for its name, and we reach it on this host's own address.
LOCAL_TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
LOCAL_TLS.check_hostname, LOCAL_TLS.verify_mode = False, ssl.CERT_NONE
Connection = (
    functools.partial(http.client.HTTPSConnection, context=LOCAL_TLS)
    if ORTHANC.get("SslEnabled")
    else http.client.HTTPConnection
)


def cookie(headers: dict[str, str], name: str) -> str:
    pairs = (pair.strip().partition("=") for pair in headers.get("cookie", "").split(";"))
    return next((value for key, _, value in pairs if key == name), "")


def tokens_in(headers: dict[str, str]) -> dict[str, str]:
    sent = {name: headers[name] for name in TOKEN_HEADERS if headers.get(name)}
    token = cookie(headers, TOKEN_COOKIE)
    return sent or ({"token": token} if token else {})


def needs_fresh_token(headers: dict[str, str]) -> bool:
    """Each page takes the token anew, since the last one may have expired or somebody else may have signed in."""
    is_browser = "text/html" in headers.get("accept", "") and not TOKEN_HEADERS & headers.keys()
    return TOKEN_IS_IN_BROWSER and is_browser and not cookie(headers, FRESH_COOKIE)


def profile_of(tokens: dict[str, str]) -> dict[str, Any]:
    """Returns the tokens' profile, or an empty one. It asks by HTTP, since the `orthanc` module cannot send headers."""
    connection = Connection("127.0.0.1", ORTHANC.get("HttpPort", 8042), timeout=20)
    with contextlib.suppress(OSError, ValueError, http.client.HTTPException), contextlib.closing(connection):
        connection.request("GET", "/auth/user/profile", headers=tokens)
        if (reply := connection.getresponse()).status == 200:
            return dict(json.loads(reply.read()))
    return {}
