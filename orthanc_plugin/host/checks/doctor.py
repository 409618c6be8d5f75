"""Checks of an installation. None changes anything."""

import contextlib
import datetime
import itertools
import os
import re
import shutil
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

import httpx
from alembic.migration import MigrationContext
from cryptography import x509
from sqlalchemy.exc import DBAPIError

from orthanc_plugin.analysis import load_models
from orthanc_plugin.config import Settings
from orthanc_plugin.config.access import Role
from orthanc_plugin.data_folder import LEAST_FREE_BYTES, DataFolder
from orthanc_plugin.errors import CannotRun, Outage
from orthanc_plugin.host.checks.attached_checks import attached_orthanc
from orthanc_plugin.host.checks.findings import Finding, Findings, Level, failed, ok, warning
from orthanc_plugin.host.checks.sender_checks import calling_title, refused_senders, senders_in_words
from orthanc_plugin.host.orthanc_setup import ENVIRONMENT, find_orthanc, require_usable
from orthanc_plugin.host.own_orthanc import require_free_ports
from orthanc_plugin.jobs.forwarding.transports import Delayed, Refused, Unreachable, transport_to
from orthanc_plugin.ledger.ledger import cause_of, engine_of, known_formats
from orthanc_plugin.web.ohif import ARCHIVE, cache_folder
from pipelines.inference.drivers import NoGpu
from pipelines.inference.manifest import ModelError

WRITTEN_SECRET = re.compile(r"""^[^#\n]*((password|token)\s*=\s*["']|://[^/@\s]*:(?=[^/\s]*@))(?!\$\{)""", re.MULTILINE)
EXPIRY_WARNING = datetime.timedelta(days=30)


def examine(
    settings: Settings, file: Path | None, folder: DataFolder | None, calling_aet: str | None
) -> Iterator[tuple[str, Finding]]:
    checks: dict[str, Callable[[], Findings]] = {
        "Orthanc": lambda: attached_orthanc(settings) if settings.orthanc else own_orthanc(settings, folder),
        "Access": lambda: access(settings),
        "Senders": lambda: itertools.chain(calling_title(settings, calling_aet), refused_senders(settings, folder)),
        "Secrets": lambda: secrets(file),
        "TLS": lambda: certificates(settings),
        "Models": lambda: models(settings),
        "Database": lambda: database(settings, folder),
        "Disk": lambda: disk(folder),
        "Forwarding": lambda: destinations(settings),
    }
    for name, check in checks.items():
        try:
            for finding in check():
                yield name, finding
        except (CannotRun, ModelError, OSError, Outage) as error:
            yield name, failed(str(error))


def own_orthanc(settings: Settings, folder: DataFolder | None) -> Findings:
    program = find_orthanc(settings.server)
    version = subprocess.run([program, "--version"], capture_output=True, text=True, env=ENVIRONMENT).stdout
    yield ok(f"{version.partition(chr(10))[0]} is installed, with its Python and DICOMweb plugins.")
    if not ((cache_folder() / ARCHIVE).exists() or shutil.which("npm")):
        yield failed("OHIF is fetched with npm at the first start: apt install npm")
    if folder and folder.is_claimed():
        yield health_of(folder)
    else:
        try:
            require_free_ports(settings.server)
            yield ok(f"Ports {settings.server.http_port} and {settings.server.dicom_port} are free.")
        except CannotRun as error:
            if folder:
                raise
            yield warning(f"{error} If it is this server, name its --data-dir.")


def health_of(folder: DataFolder) -> Finding:
    try:
        problems = httpx.get(folder.health_url.read_text(), trust_env=False, timeout=60).json()["problems"]
    except (httpx.HTTPError, OSError):
        problems = ["It runs, but does not answer. If it has just been started, try again; otherwise restart it."]
    return failed(" ".join(problems)) if problems else ok("The server is running and healthy.")


def access(settings: Settings) -> Findings:
    if settings.orthanc:
        return
    server = settings.server
    reach = "the network" if server.remote_http else "this host"
    yield ok(f"{server.aet} stores from {senders_in_words(settings)}. HTTP answers {reach}.")
    if not server.check_sender_hosts:
        yield warning("Any host that uses a listed AE title can store. Remove server.check_sender_hosts.")
    if server.remote_http and not settings.tls.http:
        yield warning("Passwords and images cross the network unencrypted. Set tls.http.")
    if short := [name for name, password in settings.passwords.items() if len(password) < 12]:
        yield warning(f"Orthanc does not limit guessing. Give {', '.join(short)} a password of 12 characters or more.")


def secrets(file: Path | None) -> Findings:
    if file and file.stat().st_mode & 0o004 and WRITTEN_SECRET.search(file.read_text(encoding="utf-8-sig")):
        yield warning(
            f'Anyone on this host can read a password in {file}. Write it as "${{VARIABLE}}", or chmod o= it.'
        )


def certificates(settings: Settings) -> Findings:
    require_usable(tls := settings.tls)
    if tls.certificate and tls.key:
        ends = x509.load_pem_x509_certificates(tls.certificate.read_bytes())[0].not_valid_after_utc
        remaining = ends - datetime.datetime.now(datetime.UTC)
        if remaining > EXPIRY_WARNING:
            yield ok(f"The certificate matches its key, and lasts until {ends:%Y-%m-%d}.")
        else:
            level = Level.WARNING if remaining.days >= 0 else Level.FAILED
            yield Finding(level, f"The certificate lasts only until {ends:%Y-%m-%d}. Renew it, and restart.")
        if tls.key.stat().st_mode & 0o007:
            yield warning(f"Anyone on this host can read the key: chmod o= {tls.key}")


def models(settings: Settings) -> Findings:
    loaded = load_models(settings)
    yield ok(f"All {len(loaded.manifest.models)} in {settings.models} match their checksums.")
    yield ok(f"They run on {loaded.device.name}.")
    for gpu, cause in loaded.passed_over.items():
        yield (ok if isinstance(cause, NoGpu) else warning)(f"{gpu.name} is not used. {cause}")


def database(settings: Settings, folder: DataFolder | None) -> Findings:
    place = settings.database or (folder.ledger if folder and folder.ledger.exists() else None)
    if place is None:
        yield ok("SQLite, in the data folder. It serves one worker.")
        return
    if settings.database:
        name, check = "PostgreSQL", "SELECT has_database_privilege(current_database(), 'CREATE')"
        fault, remedy = "Our account must own the database.", "Check `database`, the password and pg_hba.conf."
    else:
        name, check, remedy = str(place), "PRAGMA quick_check", "Restore it from a backup."
        fault = f"{place} is damaged. {remedy}"
    try:
        with engine_of(place).connect() as connection:
            stored = MigrationContext.configure(connection).get_current_revision()
            answer = connection.exec_driver_sql(check).scalar()
    except DBAPIError as error:
        raise CannotRun(f"{cause_of(error)}. {remedy}") from None
    if answer not in (True, "ok"):
        raise CannotRun(fault)
    if stored and stored not in known_formats():
        raise CannotRun(f"It has format {stored}, of a newer release. Upgrade this installation.")
    yield ok(f"{name} opens, {f'in format {stored}' if stored else 'and is empty'}.")


def disk(folder: DataFolder | None) -> Findings:
    if folder is None:
        yield warning("It was not checked. Name the data folder with --data-dir.")
        return
    existing = next(path for path in (folder.root, *folder.root.parents) if path.exists())
    if not os.access(existing, os.W_OK | os.X_OK):
        raise CannotRun(f"{existing} cannot be written to by this user. Run as the service's user, or chown it.")
    free = shutil.disk_usage(existing).free
    if free < LEAST_FREE_BYTES:
        raise CannotRun(f"Only {free / 1e6:.0f} MB are free in {existing}. Make room, or set retention.days.")
    yield ok(f"{free / 1e9:.0f} GB are free in {existing}.")


def destinations(settings: Settings) -> Findings:
    roles = {user.role for user in settings.user} | {
        role for section in (settings.proxy, settings.orthanc) if section for role in section.groups
    }
    for destination in settings.forward:
        try:
            with contextlib.closing(transport_to(destination, settings)) as transport:
                transport.echo()
            yield ok(f"{destination.label} answers {'a search' if destination.url else 'C-ECHO'}.")
        except Refused as error:
            yield warning(f"{destination.label} is there, but could not be tested. {error}")
        except (Unreachable, Delayed) as error:
            yield failed(f"{destination.label}: {error} Check its address, the firewall, and its list of senders.")
        if destination.send == "accepted" and not roles - {Role.VIEWER}:
            yield warning(f"{destination.label} gets only accepted results, but nobody can review. Add a reviewer.")
