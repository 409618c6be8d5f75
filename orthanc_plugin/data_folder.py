"""Where `serve` and `worker` keep things."""

import contextlib
import fcntl
import os
import uuid
from collections.abc import Iterator
from pathlib import Path

from orthanc_plugin.errors import CannotRun

LEAST_FREE_BYTES = 500_000_000


class DataFolder:
    def __init__(self, root: Path) -> None:
        self.root = root = root.absolute()
        self.archive = root / "orthanc"
        self.orthanc_config = root / "orthanc.json"
        self.orthanc_log = root / "orthanc.log"
        self.script = root / "script"
        self.ledger = root / "ledger.sqlite"
        self.queue = root / "queue.sqlite"
        self.spool = root / "spool"
        self.health_url = root / "health.url"
        self.account = root / "account.json"  # Our other commands reach the running Orthanc with it.
        self.lock = root / "lock"

    @contextlib.contextmanager
    def claimed(self) -> Iterator[None]:
        """Locks the folder against a second server or worker. From here on, all that we write is private."""
        os.umask(0o077)
        self.root.mkdir(parents=True, exist_ok=True)
        with open(self.lock, "a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise CannotRun(f"Another server or worker is using {self.root}.") from None
            yield

    def is_claimed(self) -> bool:
        with contextlib.suppress(FileNotFoundError), open(self.lock) as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False

    def worker_id(self) -> str:
        """The ID lasts through restarts, so that a worker takes up its own job again."""
        path = self.root / "worker.id"
        if not (path.exists() and path.read_text()):
            path.write_text(uuid.uuid4().hex[:8])
        return path.read_text()
