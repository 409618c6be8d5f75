"""What the status page says after a button was pressed. The address holds a key, so no link can put words there."""

from typing import Annotated, Literal
from urllib.parse import urlencode

from fastapi import Depends, Form
from fastapi.responses import RedirectResponse
from pydantic import BaseModel, Field

from orthanc_plugin.web.site import back_to, counted, query_as

Deed = Literal["again", "retried", "dismissed", "moved", "forgotten", "withdrawn", "erased"]
# What is counted, in the singular and the plural, and the sentence for it.
WORDS: dict[Deed, tuple[str, str, str]] = {
    "again": ("image", "images", "{} will be analysed again, by the present rules and models."),
    "retried": ("delivery", "deliveries", "{} will be tried again now."),
    "dismissed": ("delivery", "deliveries", "{} dismissed. The audit trail records that."),
    "moved": ("delivery", "deliveries", "{} moved to the new name."),
    "forgotten": ("delivery", "deliveries", "The destination is forgotten, with {} that it was owed."),
    "withdrawn": ("result", "results", "{} withdrawn. The destinations are being told."),
    "erased": ("deletion", "deletions", "{} erased. No destination was told."),
}

Back = Annotated[str, Form()]


class Answer(BaseModel):
    done: Deed | None = None
    count: Annotated[int, Field(ge=0)] = 0

    def in_words(self) -> str | None:
        if not self.done:
            return None
        one, many, sentence = WORDS[self.done]
        return sentence.format(counted(self.count, one, many)) if self.count else "There was nothing left to do."


TheAnswer = Annotated[Answer, Depends(query_as(Answer))]


def answered(back: str, done: Deed, count: int) -> RedirectResponse:
    path, _, query = (back or "/retina/").partition("?")
    return back_to(f"{path}?{query}{'&' if query else ''}{urlencode({'done': done, 'count': count})}")
