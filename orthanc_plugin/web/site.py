"""What every page has at hand."""

import datetime
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar
from urllib.parse import unquote, urlencode

import jinja2
from fastapi import Depends, Header, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, RedirectResponse
from pydantic import BaseModel, ValidationError

from dicom_io.provenance import in_iso
from dicom_io.write.origin import EYE_NAMES, NOTICE
from orthanc_plugin.config import Settings
from orthanc_plugin.config.access import Role
from orthanc_plugin.data_folder import DataFolder
from orthanc_plugin.jobs.orthanc import Orthanc
from orthanc_plugin.ledger import jobs
from orthanc_plugin.ledger.ledger import Ledger
from orthanc_plugin.ledger.tables import Job
from orthanc_plugin.patients import name_in_words
from pipelines.model.scan import Kind

SUPERSEDED = "This result is superseded: the image was analysed again."
TWIN_WARNING = "This image also stands under another patient or study. Check whose it is."


def counted(count: int, one: str, many: str | None = None) -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def moment(seconds: float | None) -> str | None:
    """Writes a time as ISO 8601, in the server's time zone."""
    return None if seconds is None else datetime.datetime.fromtimestamp(seconds).astimezone().isoformat("T", "seconds")


TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("orthanc_plugin.web"), autoescape=True, undefined=jinja2.StrictUndefined
)
TEMPLATES.globals.update(
    notice=NOTICE,
    twin_warning=TWIN_WARNING,
    counted=counted,
    eye_names=EYE_NAMES,
    kind_names={kind: kind.words for kind in Kind},
)
TEMPLATES.filters.update(in_iso=in_iso, name=name_in_words)

M = TypeVar("M", bound=BaseModel)


@dataclass(frozen=True)
class Site:
    ledger: Ledger
    orthanc: Orthanc
    settings: Settings
    folder: DataFolder


@dataclass(frozen=True)
class User:
    name: str | None  # None where nobody signs in
    role: Role

    @property
    def administers(self) -> bool:
        return self.role is Role.ADMINISTRATOR

    @property
    def reviews(self) -> bool:
        return self.name is not None and self.role is not Role.VIEWER


def site_of(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


def user_of(x_retina_role: Annotated[Role, Header()], x_retina_user: Annotated[str, Header()] = "") -> User:
    """Reads the user from the headers that our script in Orthanc adds."""
    return User(unquote(x_retina_user) or None, x_retina_role)


TheSite = Annotated[Site, Depends(site_of)]
AnyUser = Annotated[User, Depends(user_of)]


def administrator(user: AnyUser) -> User:
    if not user.administers:
        raise HTTPException(403, "Only an administrator may do this.")
    return user


Administrator = Annotated[User, Depends(administrator)]


def job_at(job_id: str, site: TheSite) -> Job:
    if not (job_id.isalnum() and (job := site.ledger.read(jobs.by_id, job_id))):
        raise HTTPException(404, "There is no such result. Its study may have been deleted.")
    return job


TheJob = Annotated[Job, Depends(job_at)]


def query_as(model: type[M]) -> Callable[[Request], M]:
    """Makes a dependency that reads the query into a model. It drops empty fields, which a form sends too."""

    def parse(request: Request) -> M:
        try:
            return model.model_validate({key: value for key, value in request.query_params.items() if value})
        except ValidationError as error:
            raise RequestValidationError(error.errors()) from None

    return parse


def query_of(model: BaseModel, **changes: object) -> str:
    return f"?{urlencode(model.model_copy(update=changes).model_dump(exclude_defaults=True))}"


def page(template: str, user: User, **values: Any) -> HTMLResponse:
    return HTMLResponse(TEMPLATES.get_template(template).render(user=user, **values))


def back_to(path: str) -> RedirectResponse:
    return RedirectResponse(path if path.startswith("/retina/") else "/retina/", 303)
