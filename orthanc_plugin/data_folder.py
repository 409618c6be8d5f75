"""Where `serve` keeps things."""

from pathlib import Path


class DataFolder:
    def __init__(self, root: Path) -> None:
        self.root = root = root.absolute()
        self.archive = root / "orthanc"
        self.orthanc_config = root / "orthanc.json"
        self.orthanc_log = root / "orthanc.log"
        self.ledger = root / "ledger.sqlite"
        self.queue = root / "queue.sqlite"
        self.spool = root / "spool"
        self.wake_pipe = root / "wake"
        self.lock = root / "lock"
