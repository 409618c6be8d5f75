"""Tells who a user is, and keeps foreign web pages out."""

import base64
from collections.abc import Iterable
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import orthanc

from .profiles import HAS_PROFILES, profile_of, tokens_in
from .settings import AUTHORIZATION, SETTINGS, SIGNS_IN

LOCAL_HOSTS = {"localhost", "127.0.0.1", "[::1]"}
ROLES = ("viewer", "reviewer", "administrator")
SEARCHES = ("/tools/find", "/tools/lookup", "/tools/count-resources")  # these only read, though by POST


class User(NamedTuple):
    name: str | None
    role: str


class Refused(Exception):
    """Its text tells the user why."""


def user_of(headers: dict[str, str]) -> User:
    """Unless Orthanc or its authorization plugin has checked a name, anyone could claim it."""
    if HAS_PROFILES:
        by_profile = user_by_profile(headers)
        return signed_in(headers) if SIGNS_IN else by_profile
    if SIGNS_IN:
        return signed_in(headers)
    is_open_to_all = AUTHORIZATION is None and not SETTINGS["roles"]
    return User(None, "administrator" if is_open_to_all else "viewer")


def signed_in(headers: dict[str, str]) -> User:
    scheme, _, credentials = headers.get("authorization", "").partition(" ")
    name = base64.b64decode(credentials).decode(errors="replace").partition(":")[0] if scheme == "Basic" else None
    if not (proxy := SETTINGS["proxy"]) or name != proxy["name"]:
        return User(name, SETTINGS["roles"].get(name, "viewer"))
    name = headers.get(proxy["user_header"].lower(), "").strip()
    groups = [group.strip() for group in headers.get(proxy["groups_header"].lower(), "").split(",")]
    if not (name and (role := role_of(name, groups, proxy["groups"]))):
        raise Refused("You have no role here.")
    return User(name, role)


def user_by_profile(headers: dict[str, str]) -> User:
    """The plugin cannot tell which studies a page of ours shows, so only who may see all of them is let in."""
    profile = profile_of(tokens := tokens_in(headers))
    if not profile:
        raise Refused("The authorization plugin does not say who you are. `orthanc-retina doctor` tells why.")
    if not {"all", "view"} & set(profile.get("permissions", ())):
        raise Refused("You are not signed in, or may not view studies. Sign in to Orthanc, and keep its tab open.")
    if "*" not in profile.get("authorized-labels", ()):
        raise Refused("These pages show every patient, and your account may see only some labels.")
    # A token that is not valid gets the anonymous profile, as no token does.
    if not tokens or (not SIGNS_IN and profile == profile_of({})):
        return User(None, "viewer")
    # People can often change their own name, so a role goes by the identifier where there is one.
    role = role_of(profile.get("user-id") or profile["name"], profile.get("groups", ()), SETTINGS["groups"])
    return User(profile["name"], role or "viewer")


def role_of(name: str, groups: Iterable[str], groups_by_role: dict[str, list[str]]) -> str | None:
    """Returns the highest role that the name or any of the groups has."""
    memberships = {*groups, "*"}
    roles = [role for role, listed in groups_by_role.items() if memberships.intersection(listed)]
    return max(filter(None, [*roles, SETTINGS["roles"].get(name)]), key=ROLES.index, default=None)


def require_own_page(headers: dict[str, str], reads: bool) -> None:
    if not is_from_own_page(headers, reads):
        raise Refused("This request came from another site's page.")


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
    """Filters every request to the Orthanc that `serve` runs."""
    reads, posts = request["method"] == orthanc.HttpMethod.GET, request["method"] == orthanc.HttpMethod.POST
    try:
        require_own_page(request["headers"], reads)
        user = user_of(request["headers"])
    except Refused:
        return False
    return user.role == "administrator" or reads or (posts and (uri in SEARCHES or uri.startswith("/retina/")))
