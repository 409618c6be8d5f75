"""From the measures of a photograph to its grade and its warnings."""

from typing import NamedTuple

from pipelines.model.scan import Quality, Ungradable

DARKEST_GREEN, BRIGHTEST_GREEN = 16, 235  # These are levels out of 255.
NO_MACULA = "Macula not assessed: the fovea is out of view, or hidden."
SEE_A_CLINICIAN = "If it stays so, a clinician should see the eye: bleeding inside it can look like a poor photograph."


class Fault(NamedTuple):
    """The limits for one fault, whose measure falls as the photograph gets worse."""

    limited_below: float
    ungradable_below: float
    remedy: str


def graded(measured: dict[str, float], limits: dict[str, Fault]) -> Quality:
    faults = tuple(name for name, value in measured.items() if value < limits[name].limited_below)
    if any(measured[name] < limits[name].ungradable_below for name in faults):
        remedies = "; ".join(limits[name].remedy for name in faults)
        raise Ungradable(f"No readable retina: {', '.join(faults)}. Retake it: {remedies}. {SEE_A_CLINICIAN}", faults)
    return Quality("limited" if faults else "good", faults)


def doubts(quality: Quality) -> tuple[str, ...]:
    if not quality.faults:
        return ()
    return (f"Limited image quality ({', '.join(quality.faults)}): lesions may be missed. Review it.",)
