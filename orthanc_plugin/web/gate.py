"""Tells the requests that our script passes on from those that anything else sends to the pages' port."""

import contextlib
import hashlib

import httpx

from orthanc_plugin.errors import Outage
from orthanc_plugin.jobs.orthanc import Orthanc


class Gate:
    """The script sends a random secret, and tells its SHA-256 to whoever asks Orthanc.

    So a worker can check the secret without holding it, and nothing in the settings gives it away.
    """

    def __init__(self, orthanc: Orthanc) -> None:
        self.orthanc, self.digest = orthanc, None

    def admits(self, secret: str) -> bool:
        """A secret that is not the known one costs a call to Orthanc, since `install` may have made a new one."""
        digest = hashlib.sha256(secret.encode()).hexdigest()
        if secret and digest != self.digest:
            with contextlib.suppress(Outage, httpx.HTTPStatusError):
                self.digest = (self.orthanc.resource("/retina/orthanc") or {}).get("SecretDigest")
        return digest == self.digest
