"""What every page has at hand."""

from dataclasses import dataclass
from typing import Annotated, Any
from urllib.parse import unquote

import jinja2
from fastapi import Depends, Header, HTTPException, Request
from fastapi.responses import HTMLResponse, RedirectResponse

from dicom_io.origin import NOTICE
from orthanc_plugin.config import Settings
from orthanc_plugin.config.access import Role
from orthanc_plugin.data_folder import DataFolder
from orthanc_plugin.jobs.orthanc import Orthanc
from orthanc_plugin.ledger.ledger import Ledger

TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("orthanc_plugin.web"), autoescape=True, undefined=jinja2.StrictUndefined
)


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


def site_of(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


def user_of(x_retina_role: Annotated[Role, Header()], x_retina_user: Annotated[str, Header()] = "") -> User:
    """As our script in Orthanc tells it."""
    return User(unquote(x_retina_user) or None, x_retina_role)


TheSite = Annotated[Site, Depends(site_of)]
AnyUser = Annotated[User, Depends(user_of)]


def administrator(user: AnyUser) -> User:
    if not user.administers:
        raise HTTPException(403, "Only an administrator may do this.")
    return user


Administrator = Annotated[User, Depends(administrator)]


def page(template: str, user: User, **values: Any) -> HTMLResponse:
    return HTMLResponse(TEMPLATES.get_template(template).render(user=user, notice=NOTICE, **values))


def back_to(path: str) -> RedirectResponse:
    return RedirectResponse(path if path.startswith("/retina/") else "/retina/", 303)
