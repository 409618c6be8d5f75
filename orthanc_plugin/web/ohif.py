"""OHIF: fetched once, checked, rewritten to live under /retina/viewer/, and mended."""

import contextlib
import hashlib
import json
import logging
import os
import re
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path
from urllib.parse import urlencode

from dicom_io.header import SPELLINGS
from orthanc_plugin.errors import CannotRun
from orthanc_plugin.report.results import Result

log = logging.getLogger(__name__)

VERSION = "3.13.2"
PACKAGE = f"@ohif/app@{VERSION}"
ARCHIVE = f"ohif-app-{VERSION}.tgz"
SHA256 = "b189d3963bfc58e9394a9db8c7be75d07beb029ec211dbb126d47b62969dd3f1"
ROOT = "/retina/viewer/"
OUR_FILES = Path(__file__).with_name("viewer")
UNUSED = ("ort/", "dicom-microscopy-viewer/")
# All that OHIF's settings or an extension can do is in viewer/. Each rewrite here says why it cannot be done there.
REWRITES = {
    # The first three move OHIF from / to ROOT. Its paths are fixed when it is built, and npm's build is for /.
    ".html": [(rb'(href|src|content|PUBLIC_URL)="/', rb'\1="%b' % ROOT.encode())],
    ".css": [(rb"url\(/", b"url(%b" % ROOT.encode())],
    ".js": [
        (rb'__webpack_require__\.p = "/"', b'__webpack_require__.p = "%b"' % ROOT.encode()),
        # A B-scan that loads just after its viewport closed is drawn into the next one, and stays there
        # under the overlays of all the other B-scans. This and the next are faults within Cornerstone's viewport.
        (
            rb"(successCallback\(imageId, image\) \{)(\s+const imageIdIndex = this\.imageIds)",
            rb"\1 if (this.isDisabled) return;\2",
        ),
        # A late move to a slice of that closed viewport shows "Something went wrong" beside a correct overlay.
        (
            rb"(setImageIdIndex\(imageIdIndex\) \{\s+)this\._throwIfDestroyed\(\);",
            rb"\1if (this.isDisabled) return Promise.resolve();",
        ),
        # Its other modes do not read reports, so they would miss a rejection, and they measure a SEG's nominal spacing.
        # The settings can hide a built-in mode from the study list, but its address still opens it.
        (rb"appConfig\.loadedModes\.push\(mode\);", rb'if (mode.routeName === "viewer") \g<0>'),
        # OHIF has a customisation for text on an image, but none for text above reports and PDFs too.
        (
            rb"(/\*#__PURE__\*/react\.createElement\(ViewportComponent, \{)",
            rb"window.retina.caption(react, viewportId, displaySets), \1",
        ),
        # Its text view of a report prints a unit's code, and every UID, and has no customisation for either.
        (rb"return `\$\{NumericValue\} \$\{CodeValue\}`;", rb"return window.retina.withUnit(NumericValue, CodeValue);"),
        (rb"(const contentItems = )container\.ContentSequence(\?\.map)", rb"\1window.retina.worthReading(container)\2"),
    ],
}


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "orthanc-retina"


def our_files() -> dict[str, bytes]:
    """Our configuration and extension, by their paths in the viewer's folder."""
    paths = sorted(path for path in OUR_FILES.rglob("*") if path.is_file())
    files = {path.relative_to(OUR_FILES).as_posix(): path.read_bytes() for path in paths}
    return files | {"retina/spellings.js": f"export const SPELLINGS = {json.dumps(SPELLINGS)};\n".encode()}


def viewer_folder() -> Path:
    """The folder to serve. Its name changes with all that shapes it, so an upgrade never serves a stale one."""
    recipe = hashlib.sha256(repr((our_files(), UNUSED, REWRITES)).encode()).hexdigest()[:12]
    folder = cache_folder() / f"ohif-{VERSION}-{recipe}"
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            unpack(checked_archive(Path(scratch)), unpacked := Path(scratch, "viewer"))
            with contextlib.suppress(OSError):  # another process was quicker
                unpacked.rename(folder)
    return folder


def checked_archive(scratch: Path) -> Path:
    archive = cache_folder() / ARCHIVE
    if not archive.exists():
        by_hand = f"Or run `npm pack {PACKAGE}` elsewhere, and copy the file to {archive}."
        if not shutil.which("npm"):
            raise CannotRun(f"OHIF is fetched with npm, which is missing: apt install npm. {by_hand}")
        log.info("Fetching OHIF %s (50 MB)", VERSION)
        fetched = subprocess.run(
            ["npm", "pack", "--loglevel=error", PACKAGE], cwd=scratch, capture_output=True, text=True
        )
        if fetched.returncode:
            cause = fetched.stderr.strip().partition("\n")[0]
            raise CannotRun(f"npm could not fetch OHIF ({cause}). Check the network. {by_hand}")
        (scratch / ARCHIVE).replace(archive)
    if hashlib.sha256(archive.read_bytes()).hexdigest() != SHA256:
        raise CannotRun(f"{archive} does not have the checksum of OHIF {VERSION}. Delete it to fetch it again.")
    return archive


def unpack(archive: Path, folder: Path) -> None:
    """A rewrite that finds no place would leave a viewer that looks right and is not, so it is an error."""
    unmatched = {pattern for rules in REWRITES.values() for pattern, _ in rules}
    with tarfile.open(archive) as members:
        for member in members:
            name = member.name.removeprefix("package/dist/")
            if name != member.name and not name.startswith(UNUSED) and (file := members.extractfile(member)):
                content = file.read()
                for pattern, replacement in REWRITES.get(Path(name).suffix, []):
                    content, count = re.subn(pattern, replacement, content)
                    if count:
                        unmatched.discard(pattern)
                write(folder / name, content)
    if unmatched:
        raise CannotRun(f"OHIF cannot be mended: {archive} has nothing that matches {min(unmatched).decode()}")
    for name, content in our_files().items():
        write(folder / name, content)


def write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def link_to(result: Result, b_scan: int | None = None) -> str | None:
    """Links to the overlay, or else the report. A volume opens on `b_scan`, from 0, or on the one with most foci."""
    series = result.series.get("seg.dcm") or result.series.get("sr.dcm")
    if not (result.study_uid and series):
        return None
    index, uids = result.findings.frame_to_show() if b_scan is None else b_scan, result.source_uids
    if index is None:
        return link("", result.study_uid, series)
    instance, frame = (uids[index], 1) if len(uids) > 1 else (uids[0], index + 1)
    return f"{link('', result.study_uid, series)}&{urlencode({'bScan': f'{instance}/frames/{frame}'})}"


def link(base_url: str, study_uid: str, series_uid: str) -> str:
    """Opens a study on one of its series; on a SEG, that is the source with its overlay."""
    query = urlencode({"StudyInstanceUIDs": study_uid, "initialSeriesInstanceUID": series_uid})
    return f"{base_url}{ROOT}viewer?{query}"
