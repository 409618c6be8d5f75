"""Loaded by Orthanc in place of the authorization plugin, which Debian does not package.

Like the plugin, it gives the profile of a request's token, and refuses a route that no rule opens. The profiles stand
in Orthanc's configuration, where the plugin would ask a web service.
"""

import json
import re

import orthanc

CONFIGURATION = json.loads(orthanc.GetConfiguration())
METHODS = {getattr(orthanc.HttpMethod, name): name.lower() for name in ("GET", "POST", "PUT", "DELETE")}


def profile_of(headers):
    profiles = CONFIGURATION["Profiles"]
    return profiles.get(headers.get("token") or headers.get("api-key"), profiles[""])


def allow(uri, method, headers, **_):
    permissions = set(profile_of(headers)["permissions"])
    for verb, pattern, needed in CONFIGURATION["Authorization"].get("ExtraPermissions", ()):
        if verb == METHODS[method] and re.match(pattern, uri):
            return not needed or bool(permissions & set(needed.split("|")))
    has_default_rule = not re.search("^/retina|^/auth/|/reconstruct$", uri)
    return has_default_rule and ("all" in permissions or (METHODS[method] == "get" and "view" in permissions))


def tell_profile(output, uri, headers, **_):
    output.AnswerBuffer(json.dumps(profile_of(headers)), "application/json")


def list_plugins(output, uri, **_):
    output.AnswerBuffer(json.dumps([*json.loads(orthanc.RestApiGet(uri)), "authorization"]), "application/json")


orthanc.RegisterIncomingHttpRequestFilter(allow)
orthanc.RegisterRestCallback("/auth/user/profile", tell_profile)
orthanc.RegisterRestCallback("/plugins", list_plugins)
