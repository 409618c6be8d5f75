"""What `doctor` checks of a hospital's own Orthanc."""

from typing import Any

from orthanc_plugin.config import Settings
from orthanc_plugin.config.access import Attached, AutoRouting
from orthanc_plugin.host.attachment import attached, client_of, has_pages, how_to_enable, probe, require_orthanc
from orthanc_plugin.host.checks.findings import Findings, failed, ok, warning
from orthanc_plugin.host.checks.risks import RISKS
from orthanc_plugin.host.installing import authorization
from orthanc_plugin.host.script_setup import HIDING_LUA
from orthanc_plugin.jobs.orthanc import Orthanc

INSTALL = "Run `orthanc-retina install`, and restart Orthanc."


def attached_orthanc(settings: Settings) -> Findings:
    target, system = attached(settings), require_orthanc(orthanc := client_of(settings))
    orthanc.find("2.25.0")  # a POST, which a read-only account is refused
    if forbidden := authorization.forbidden_calls(orthanc):
        yield failed(f"Our account may not {', or '.join(forbidden)}.")
    else:
        yield ok(f"Orthanc {system.get('Version')} answers at {orthanc.url}, and takes our account.")
    has_plugin = authorization.has_plugin(orthanc)
    if not (has_plugin or system.get("IsHttpServerSecure", True)):
        yield warning("It is open to the network without a password, or with the default one. Set RegisteredUsers.")
    if system.get("ReadOnly"):
        yield failed("It is read-only, so it cannot store results. Set ReadOnly to false.")
    if not orthanc.url.startswith(("https:", "http://127.", "http://localhost")):
        yield warning("Images and our password cross the network unencrypted. Use an https URL, or a private network.")
    if "dicom-web" not in orthanc.get("/plugins"):
        remedy = how_to_enable("orthanc-dicomweb", "DICOM_WEB")
        yield warning(f"It has no DICOMweb plugin, so the viewer shows nothing. {remedy}")
    if has_plugin:
        yield from plugin_rules(orthanc, settings)
    answer = probe(orthanc, "GET", "/retina/orthanc")
    stated = answer.json() if answer.is_success else None
    if stated:
        yield from script(orthanc, target, stated)
    elif answer.text.startswith(authorization.OUR_REFUSAL):
        words = answer.text.removeprefix(authorization.OUR_REFUSAL).strip()
        yield failed(f"Our script refuses our account, so there are no pages: {words}")
    elif authorization.is_refused(answer):
        yield failed("Orthanc refuses /retina/, so there are no pages, and deletions are noticed late.")
    else:
        yield warning(
            "Our script is not loaded: there are no pages, deletions are noticed late, any auto-routing passes our "
            f"results on, and most of Orthanc's settings cannot be checked. {INSTALL}"
        )
    for key, risk in RISKS.items():
        if risk.arises_with(stated.get(key, risk.default) if stated else system.get(key)):
            yield warning(f"{key}: {risk.harm}")
    if settings.retention.days:
        yield warning("retention.days is for `serve`. A worker never deletes images.")


def plugin_rules(orthanc: Orthanc, settings: Settings) -> Findings:
    target = attached(settings)
    if routes := list(authorization.forbidden_routes(orthanc, target.token_header)):
        yield failed(f"The authorization plugin refuses {', '.join(routes)}. {authorization.RULES_TO_ADD}")
    else:
        yield ok("The authorization plugin lets our routes through.")
    if not (settings.user or settings.proxy or target.groups):
        yield warning("Everyone is a viewer. To review or retry, add a [[user]] or orthanc.groups, and `install`.")


def script(orthanc: Orthanc, target: Attached, stated: dict[str, Any]) -> Findings:
    if "SecretDigest" not in stated:
        yield failed(f"Our script is of an older release, so there are no pages. {INSTALL}")
    elif has_pages(orthanc):
        yield ok("Our script is loaded, and the pages answer.")
    else:
        yield warning(
            f"Our script is loaded, but the pages do not answer. Start a worker that Orthanc reaches at "
            f"{target.page_host}:{target.page_port}. If orthanc.page_host or page_port has changed, "
            "run `install` again."
        )
    lua_scripts = stated.get("LuaScripts")
    if target.auto_routing is AutoRouting.ALLOW:
        yield warning("orthanc.auto_routing lets this Orthanc's scripts pass our results on, unreviewed.")
    elif lua_scripts and not lua_scripts[-1].endswith(HIDING_LUA):
        yield failed(f"LuaScripts: {lua_scripts[-1]} sees our results, and may pass them on unreviewed. {INSTALL}")
