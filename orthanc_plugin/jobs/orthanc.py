"""The calls that we make to Orthanc's REST API."""

import contextlib
import json
import ssl
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import httpx
from pydicom import Dataset

from dicom_io.header import item
from orthanc_plugin.errors import Outage

PAGE = 500
BRIEF_HEADER = (
    *("SOPClassUID", "SOPInstanceUID", "SeriesInstanceUID", "StudyInstanceUID", "StudyDate", "AccessionNumber"),
    *("PatientID", "PatientName", "IssuerOfPatientID", "PatientBirthDate"),
    *("Modality", "Manufacturer", "ManufacturerModelName"),
    *("StudyDescription", "SeriesDescription", "AcquisitionDateTime", "AcquisitionDate", "ContentDate"),
)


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
    whole: bool  # no entry was cleared or deleted before it was read


class TurnedAway(Outage):
    """Orthanc runs, but does not let our account do this."""


def json_in(answer: httpx.Response) -> Any:
    """Orthanc passes on a header's stray bytes."""
    return json.loads(answer.text, strict=False)


class Orthanc:
    """An instance may go at any moment, so a call about one gives None where it has gone.

    A call raises `Outage` if Orthanc is down or turns us away, and `httpx.HTTPStatusError` if it fails on one thing.
    """

    def __init__(self, url: str, account: tuple[str, str] | None = None, verify: ssl.SSLContext | bool = True) -> None:
        self.url = url
        # Images never go through a proxy.
        self.http = httpx.Client(base_url=url, auth=account, verify=verify, timeout=120, trust_env=False)

    @contextlib.contextmanager
    def _stream(self, method: str, path: str, **options: Any) -> Iterator[httpx.Response]:
        try:
            with self.http.stream(method, path, **options) as answer:
                if answer.status_code in (401, 403):
                    raise TurnedAway(f"Orthanc at {self.url} refuses our account (HTTP {answer.status_code}).")
                if answer.status_code in (502, 503, 504):
                    raise Outage(f"Orthanc at {self.url} is unavailable (HTTP {answer.status_code}).")
                yield answer
        except httpx.TransportError as error:
            raise Outage(f"Orthanc does not answer at {self.url} ({str(error) or type(error).__name__}).") from None

    def request(self, method: str, path: str, **options: Any) -> httpx.Response:
        with self._stream(method, path, **options) as answer:
            answer.read()
            return answer

    def get(self, path: str, **query: str | int) -> Any:
        return json_in(self.request("GET", path, params=query).raise_for_status())

    def _if_there(self, method: str, path: str) -> httpx.Response | None:
        answer = self.request(method, path)
        return None if answer.status_code == httpx.codes.NOT_FOUND else answer.raise_for_status()

    def resource(self, path: str) -> Any:
        answer = self._if_there("GET", path)
        return json_in(answer) if answer else None

    def changes(self, since: int) -> Changes:
        log = self.get("/changes", since=since, limit=PAGE)
        new = [change["ID"] for change in log["Changes"] if change["ChangeType"] == "NewInstance"]
        return Changes(new, log["Last"], log["Done"], log["Last"] - since == len(log["Changes"]))

    def last_change(self) -> int:
        return int(self.get("/changes", last="")["Last"])

    def pages_of(self, level: str) -> Iterator[list[dict[str, Any]]]:
        """A deletion moves the rest up, so each page must begin with a resource that was seen, or we step back."""
        seen: set[str] = set()
        position, overlaps = 0, False
        while True:
            page = self.get(f"/{level}", expand="", since=position, limit=PAGE)
            if overlaps and position and not (page and page[0]["ID"] in seen):
                position = max(position - PAGE, 0)
                continue
            if not page:
                return
            yield [answer for answer in page if answer["ID"] not in seen]
            seen.update(answer["ID"] for answer in page)
            overlaps = len(page) > 1
            position += len(page) - overlaps

    def pages_of_instances(self) -> Iterator[list[Stored]]:
        return ([Stored.of(answer) for answer in page] for page in self.pages_of("instances"))

    def instance(self, instance_id: str) -> Stored | None:
        answer = self.resource(f"/instances/{instance_id}")
        return Stored.of(answer) if answer else None

    def md5(self, instance_id: str) -> str | None:
        answer = self.request("GET", f"/instances/{instance_id}/attachments/dicom/md5")
        return answer.text if answer.is_success else None  # an Orthanc may be set to keep none

    def brief_header(self, instance_id: str) -> Dataset:
        """Fetches enough tags to name an instance and to route it. There are none if Orthanc cannot read the file."""
        answer = self.request("GET", f"/instances/{instance_id}/simplified-tags")
        tags = json_in(answer) if answer.is_success else {}
        values = {key: str(tags[key]).replace("\0", "") for key in BRIEF_HEADER if tags.get(key)}
        numbers = {key: str(tags.get(key) or "").strip() for key in ("NumberOfFrames", "SeriesNumber")}
        return item(**values, **{key: digits[:9] for key, digits in numbers.items() if digits.isdecimal()})

    def file(self, instance_id: str) -> bytes | None:
        answer = self._if_there("GET", f"/instances/{instance_id}/file")
        return answer.content if answer else None

    def download(self, instance_id: str, path: Path) -> None:
        """Saves an instance's file, which is empty if the instance has gone."""
        with self._stream("GET", f"/instances/{instance_id}/file") as answer, open(path, "wb") as file:
            if answer.status_code != httpx.codes.NOT_FOUND:
                file.writelines(answer.raise_for_status().iter_bytes())

    def upload(self, dicom: bytes) -> dict[str, str]:
        answer = self.request("POST", "/instances", content=dicom, headers={"Content-Type": "application/dicom"})
        if answer.is_server_error:
            raise Outage(f"Orthanc cannot store results (HTTP {answer.status_code}). Its disk may be full.")
        stored: dict[str, str] = answer.raise_for_status().json()
        return stored

    def find(self, sop_instance_uid: str) -> list[str]:
        found = self.request("POST", "/tools/lookup", content=sop_instance_uid).raise_for_status().json()
        return [resource["ID"] for resource in found if resource["Type"] == "Instance"]

    def find_in(self, study_id: str, sop_instance_uid: str) -> str | None:
        return next((found for found in self.find(sop_instance_uid) if self.study_of(found) == study_id), None)

    def file_in(self, study_id: str, sop_instance_uid: str) -> bytes | None:
        instance_id = self.find_in(study_id, sop_instance_uid)
        return self.file(instance_id) if instance_id else None

    def studies_with(self, keyword: str, value: str) -> list[str]:
        query = {"Level": "Study", "Query": {keyword: value}}
        return list(self.request("POST", "/tools/find", json=query).raise_for_status().json())

    def study_of(self, instance_id: str) -> str | None:
        study = self.resource(f"/instances/{instance_id}/study")
        return str(study["ID"]) if study else None

    def delete(self, level: str, resource_id: str) -> None:
        self._if_there("DELETE", f"/{level}/{resource_id}")

    def index_again(self, instance_id: str) -> None:
        """Takes the indexed tags of the instance's series, study and patient from its file, which stays as it is."""
        self._if_there("POST", f"/instances/{instance_id}/reconstruct")
