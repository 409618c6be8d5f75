"""Ungradable, positive and rejected rates, by device, model and month."""

from collections import Counter, defaultdict

from fastapi import APIRouter, Response

from orthanc_plugin.ledger.shown import clinical
from orthanc_plugin.web.charts import Value, chart
from orthanc_plugin.web.site import AnyUser, TheSite, page

router = APIRouter()

# Each rate, and what it is a share of.
RATES = {"ungradable": "read", "positive": "analyzed", "rejected": "reviewed"}


@router.get("/rates")
def rates(site: TheSite, user: AnyUser) -> Response:
    tallies: defaultdict[tuple[str, str], defaultdict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    for row in site.ledger.read(clinical.rates):
        kinds = (
            row.status,
            row.status != "failed" and "read",
            row.positive and "positive",
            row.verdict,
            row.verdict and "reviewed",
        )
        tallies[row.device, row.model or ""][row.month].update(dict.fromkeys(filter(None, kinds), row.images))
    sections = []
    for (device, model), by_month in sorted(tallies.items()):
        months = dict(sorted(by_month.items()))
        series = {
            rate: [
                Value(12 * int(month[:4]) + int(month[5:]), month, 100 * tally[rate] / tally[whole])
                for month, tally in months.items()
                if tally[whole]
            ]
            for rate, whole in RATES.items()
        }
        sections.append((device, model, chart("Per cent", dict(series)) if any(series.values()) else None, months))
    return page("rates.html", user, sections=sections, rates=RATES)
