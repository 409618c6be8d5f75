"""The calls that we make to Orthanc's REST API."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import httpx
from pydicom import Dataset

from dicom_io.header import item

PAGE = 500
BRIEF_HEADER = ("SOPClassUID", "ManufacturerModelName", "StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID")


class Stored(NamedTuple):
    id: str
    file_uuid: str
    series_id: str

    @classmethod
    def of(cls, answer: dict[str, Any]) -> "Stored":
        return cls(answer["ID"], answer["FileUuid"], answer["ParentSeries"])


class Changes(NamedTuple):
    new_instances: list[str]
    last: int
    done: bool


class Orthanc:
    """An instance may go at any moment, so a call about one gives None where it has gone."""

    def __init__(self, url: str) -> None:
        self.http = httpx.Client(base_url=url, timeout=120, trust_env=False)  # images never go through a proxy

    def _json(self, path: str, **query: str | int) -> Any:
        return self.http.get(path, params=query).raise_for_status().json()

    def _if_there(self, method: str, path: str) -> httpx.Response | None:
        answer = self.http.request(method, path)
        return None if answer.status_code == httpx.codes.NOT_FOUND else answer.raise_for_status()

    def plugins(self) -> list[str]:
        return list(self._json("/plugins"))

    def changes(self, since: int) -> Changes:
        log = self._json("/changes", since=since, limit=PAGE)
        return Changes([c["ID"] for c in log["Changes"] if c["ChangeType"] == "NewInstance"], log["Last"], log["Done"])

    def pages_of_instances(self) -> Iterator[list[Stored]]:
        seen = 0
        while page := self._json("/instances", expand="", since=seen, limit=PAGE):
            yield [Stored.of(answer) for answer in page]
            seen += len(page)

    def instance(self, instance_id: str) -> Stored | None:
        answer = self._if_there("GET", f"/instances/{instance_id}")
        return Stored.of(answer.json()) if answer else None

    def brief_header(self, instance_id: str) -> Dataset:
        """Enough to name an instance, and to tell single B-scans and our own results from the rest."""
        answer = self.http.get(f"/instances/{instance_id}/simplified-tags")
        tags = answer.json() if answer.is_success else {}  # a file that Orthanc cannot read must not hold up the rest
        frames = str(tags.get("NumberOfFrames") or "").strip()
        return item(
            **{key: tags.get(key) for key in BRIEF_HEADER}, NumberOfFrames=frames if frames.isdecimal() else None
        )

    def download(self, instance_id: str) -> bytes | None:
        answer = self._if_there("GET", f"/instances/{instance_id}/file")
        return answer.content if answer else None

    def upload(self, dicom: bytes) -> None:
        self.http.post("/instances", content=dicom, headers={"Content-Type": "application/dicom"}).raise_for_status()

    def find(self, sop_instance_uid: str) -> list[str]:
        found = self.http.post("/tools/lookup", content=sop_instance_uid).raise_for_status().json()
        return [resource["ID"] for resource in found if resource["Type"] == "Instance"]

    def delete(self, instance_id: str) -> None:
        self._if_there("DELETE", f"/instances/{instance_id}")

    def index_again(self, instance_id: str) -> None:
        """Takes the indexed tags of the instance's series, study and patient from its file, which stays as it is."""
        self._if_there("POST", f"/instances/{instance_id}/reconstruct")
