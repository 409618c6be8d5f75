"""Tells apart the takes among B-scans that share a series or an instance. Counted together, they double each focus."""

import datetime
import itertools
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence

import numpy as np
from pydicom import Dataset

from dicom_io.header import Frame, frames_in, functional_group, number, numbers, text
from dicom_io.provenance import acquired
from pipelines.imaging.arrays import Array

# A scanner that tracks the eye can wait long for it, so a short gap counts only where a whole take has one time.
LEAST_GAP_S, LEAST_PAUSE_S = 5, 60
FEWEST_IN_A_RASTER = 3
EVEN_WITHIN = 0.2  # This is a share of the usual step between B-scans.

Take = list[int]  # These are the indices of its frames.


def takes_in(datasets: Sequence[Dataset]) -> list[Take]:
    """Returns the passes over the same places, among frames that are analysed together."""
    return passes_in(frames_in(datasets))


def separate_takes(b_scans: Sequence[Dataset]) -> list[Take]:
    """Returns the takes among single B-scans: passes over the same places, and other scans that share their series."""
    is_numbered_through = not repeats([number(b_scan, "InstanceNumber") for b_scan in b_scans])
    order = sorted(range(len(b_scans)), key=lambda index: moment_of(b_scans[index], is_numbered_through))
    return [sorted(order[at] for at in take) for take in scans_in([(b_scans[index], 0) for index in order])]


def moment_of(b_scan: Dataset, is_numbered_through: bool) -> tuple[float, str, str, float, int, str]:
    """Instance Number gives the order of taking, unless it starts again with each take. Many devices count UIDs up."""
    numbered, instance_uid = number(b_scan, "InstanceNumber"), text(b_scan, "SOPInstanceUID")
    times = acquired(b_scan) or "", text(b_scan, "AcquisitionTime") + text(b_scan, "ContentTime")
    return numbered * is_numbered_through, *times, numbered, len(instance_uid), instance_uid


def scans_in(frames: Sequence[Frame]) -> list[Take]:
    if len(frames) == 1 or is_one_sweep(frames):
        return [list(range(len(frames)))]
    for parts in ways_to_part(frames):
        # A device may change any of these with every B-scan, so each part must be a scan of several lines.
        if parts[1:] and all(len(passes_in([frames[index] for index in part])) < len(part) for part in parts):
            return [[part[at] for at in take] for part in parts for take in scans_in([frames[index] for index in part])]
    return passes_in(frames)


def ways_to_part(frames: Sequence[Frame]) -> Iterator[list[Take]]:
    """Yields the frames divided by each thing in turn that stays the same throughout a take."""
    for keyword in ("AcquisitionNumber", "AcquisitionUID", "FrameOfReferenceUID", "ProtocolName"):
        yield parted(text(dataset, keyword) for dataset, _ in frames)
    yield parted(text(location_of(frame), "ReferencedSOPInstanceUID") for frame in frames)
    yield parted(text(functional_group(*frame, "FrameContentSequence"), "StackID") for frame in frames)
    yield parted(pauses_before(frames))
    if len(directions := parted(map(runs_upright, frames))) > 1 and not turns_throughout(frames):
        yield directions
    if len(passes_in(frames)) == 1:
        yield passes_by_number(frames)


def passes_in(frames: Sequence[Frame]) -> list[Take]:
    """Divides frames, which are in the order of taking, into passes over the same places."""
    places = [(place_of(frame), orientation_of(frame)) for frame in frames]
    if not (varies(places) and all(place for place, _ in places)):
        return [[index] for index in range(len(frames))] if is_one_line(frames) else passes_by_number(frames)
    if repeats(places) and not is_coarsely_rounded(places):
        # Circles around one point can differ in nothing but their length.
        return passes_over([(place, spacing_of(frame)) for place, frame in zip(places, frames, strict=True)])
    return overlapping_sweeps(frames)


def passes_by_number(frames: Sequence[Frame]) -> list[Take]:
    for numbered in ([in_stack(frame) for frame in frames], [number(frame[0], "InstanceNumber") for frame in frames]):
        if varies(numbered) and all(numbered):
            # A second stack in one instance may be another kind of scan, such as circles after radial lines.
            is_one_instance = not varies(id(dataset) for dataset, _ in frames)
            widths = [spacing_of(frame) if is_one_instance else () for frame in frames]
            return passes_over(list(zip(numbered, widths, strict=True)))
    return [list(range(len(frames)))]


def passes_over(places: Sequence[Hashable]) -> list[Take]:
    """A device either scans all the places and starts again, or scans each place several times before the next."""
    restarts = np.cumsum([place == places[0] for place in places]).tolist()
    by_restart = list(zip(restarts, visits(list(zip(restarts, places, strict=True))), strict=True))
    is_interleaved = places[1:] and places[1] == places[0]
    return parted(visits(places)) if is_interleaved else min(parted(by_restart), parted(visits(places)), key=len)


def overlapping_sweeps(frames: Sequence[Frame]) -> list[Take]:
    """An eye moves between takes, so the second may lie a little beside the first."""
    whole = [list(range(len(frames)))]
    if (along := along_the_raster(frames)) is None or not (step := np.median(steps := np.diff(along))):
        return whole
    sweeps = parted(np.cumsum([False, *(steps / step < 0)]).tolist())
    gaps = np.diff(np.sort(along))
    # One raster may also be taken in interlaced sweeps, or be numbered out of order. Its lines then lie evenly.
    is_crowded = np.mean(gaps < (1 - EVEN_WITHIN) * abs(step) / len(sweeps)) > EVEN_WITHIN
    is_regular = np.mean(np.abs(steps / step - 1) < EVEN_WITHIN) > 0.5
    return sweeps if is_crowded and is_regular and min(map(len, sweeps)) >= FEWEST_IN_A_RASTER else whole


def is_one_sweep(frames: Sequence[Frame]) -> bool:
    """Tells whether the lines step evenly across the retina, which no two takes do."""
    if (along := along_the_raster(frames)) is None or not (step := np.median(steps := np.diff(along))):
        return False
    return bool(np.all(np.abs(steps / step - 1) < EVEN_WITHIN))


def along_the_raster(frames: Sequence[Frame]) -> Array | None:
    """Returns how far along the raster each line lies, or None unless the lines are placed and parallel."""
    places = [place_of(frame) for frame in frames]
    if len(places) < FEWEST_IN_A_RASTER or not all(places) or varies(map(len, places)):
        return None
    if varies(map(runs_upright, frames)):
        return None
    with np.errstate(all="ignore"):
        along = np.asarray(places @ np.median(np.diff(places, axis=0), axis=0))
    return along if np.isfinite(along).all() else None


def is_one_line(frames: Sequence[Frame]) -> bool:
    """Tells whether frames of one place are repeats. One position for a whole volume is a common placeholder."""
    if varies(map(place_of, frames)) or varies(map(spacing_of, frames)) or not any(place_of(frames[0])):
        return False
    is_numbered_anew = varies(text(dataset, "AcquisitionNumber") for dataset, _ in frames)
    is_first_each_time = all(in_stack(frame) == 1 for frame in frames)
    return any(on_localizer(frames[0])) or (is_first_each_time and (is_numbered_anew or len(frames) == 2))


def is_coarsely_rounded(places: Sequence[Hashable]) -> bool:
    """Tells whether only neighbours share a place, and unevenly, as in a dense cube placed by whole pixels."""
    moves = sum(place != following for place, following in itertools.pairwise(places))
    return moves == len(set(places)) - 1 and varies(Counter(places).values())


def pauses_before(frames: Sequence[Frame]) -> list[int]:
    """Counts how many times the device had stood still before each frame."""
    stated = [acquired(dataset) for dataset, _ in frames]
    if not all(stated):
        return [0] * len(frames)
    moments = [datetime.datetime.fromisoformat(moment) for moment in stated if moment]
    gaps_s = np.abs(np.diff([(moment - moments[0]).total_seconds() for moment in moments]))
    least_s = LEAST_PAUSE_S if np.any((gaps_s > 0) & (gaps_s < LEAST_GAP_S)) else LEAST_GAP_S
    return [0, *np.cumsum(gaps_s >= least_s).tolist()]


def direction_of(frame: Frame) -> tuple[float, float]:
    """Returns how far the line runs across the fundus, and how far up or down it."""
    if len(ends := on_localizer(frame)) == 4:
        return abs(ends[3] - ends[1]), abs(ends[2] - ends[0])
    cosines = orientation_of(frame)
    return (abs(cosines[0]), abs(cosines[2])) if len(cosines) == 6 else (1, 0)


def runs_upright(frame: Frame) -> bool:
    across, upright = direction_of(frame)
    return upright > across


def turns_throughout(frames: Sequence[Frame]) -> bool:
    """Tells whether the lines are radial, and not those of one level raster and one upright raster."""
    return any(min(direction) > EVEN_WITHIN * max(direction) for direction in map(direction_of, frames))


def location_of(frame: Frame) -> Dataset:
    return functional_group(*frame, "OphthalmicFrameLocationSequence")


def on_localizer(frame: Frame) -> tuple[float, ...]:
    return tuple(numbers(location_of(frame), "ReferenceCoordinates"))


def place_of(frame: Frame) -> tuple[float, ...]:
    position = numbers(functional_group(*frame, "PlanePositionSequence"), "ImagePositionPatient")
    return on_localizer(frame) if any(on_localizer(frame)) else tuple(position)


def orientation_of(frame: Frame) -> tuple[float, ...]:
    return tuple(numbers(functional_group(*frame, "PlaneOrientationSequence"), "ImageOrientationPatient"))


def spacing_of(frame: Frame) -> tuple[float, ...]:
    return tuple(numbers(functional_group(*frame, "PixelMeasuresSequence"), "PixelSpacing"))


def in_stack(frame: Frame) -> float:
    return number(functional_group(*frame, "FrameContentSequence"), "InStackPositionNumber")


def varies(values: Iterable[Hashable]) -> bool:
    return len(set(values)) > 1


def repeats(values: Sequence[Hashable]) -> bool:
    return len(set(values)) < len(values)


def visits(places: Sequence[Hashable]) -> list[int]:
    """Counts, for each frame, how often its place has been scanned so far."""
    seen = Counter[Hashable]()
    counts = []
    for place in places:
        seen[place] += 1
        counts.append(seen[place])
    return counts


def parted(keys: Iterable[Hashable]) -> list[Take]:
    parts = defaultdict(list)
    for index, key in enumerate(keys):
        parts[key].append(index)
    return list(parts.values())
