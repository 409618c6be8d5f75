"""From datasets to a scan."""

from collections.abc import Sequence

import numpy as np
from pydicom import Dataset

from dicom_io.header import eye_of, uid_in
from dicom_io.read.geometry import geometry_of
from dicom_io.read.layout import CONVERTED_NEVER, CONVERTED_TWICE, has_surround
from dicom_io.read.limits import Unreadable
from dicom_io.read.pixels import frames_of
from dicom_io.read.recognise import MONOCHROME, WIDE_FROM_DEG, field_of_view_deg
from dicom_io.read.scan_lines import is_aimed_elsewhere, scan_lines
from dicom_io.read.takes import takes_in
from pipelines.imaging.arrays import Array
from pipelines.model.scan import Kind, Scan, Unsupported

COLOURED, DRAWN = 8, 80  # These are differences between a pixel's channels, out of 255. JPEG's noise is below both.


def read_scan(kind: Kind, datasets: Sequence[Dataset], as_labelled: bool = False) -> Scan:
    """`as_labelled` believes the header wherever it is plausible. That is how reports of 0.1.0 were made."""
    for dataset in datasets:
        for keyword in ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID"):
            if not uid_in(dataset, keyword):
                raise Unreadable(f"The file has no {keyword}, or a damaged one. Send or export it again.")
    pixels = frames_of(*datasets, as_labelled=as_labelled)
    geometry, degrees = geometry_of(kind, datasets, as_labelled), field_of_view_deg(datasets[0])
    if kind is not Kind.OCT:
        require_true_colours(pixels)
        # A narrow angle says nothing of a wide field, which then takes its scale from the disc.
        degrees = degrees if kind is Kind.FUNDUS or (degrees or 0) >= WIDE_FROM_DEG else None
        return Scan(kind, pixels, geometry, degrees, eye=eye_of(datasets[0]))
    return Scan(
        kind,
        as_grey(pixels) if pixels.ndim == 4 else pixels,
        geometry,
        degrees,
        scan_lines(datasets),
        takes=tuple(map(tuple, takes_in(datasets))),
        aimed_elsewhere=is_aimed_elsewhere(datasets[0]),
        eye=eye_of(datasets[0]),
    )


def require_true_colours(photographs: Array) -> None:
    if photographs.ndim == 3:
        raise Unsupported(MONOCHROME)
    if any(has_surround(photographs[0], black) for black in (CONVERTED_NEVER, CONVERTED_TWICE)):
        raise Unsupported("The colours are wrong: it was saved in the wrong colour space. Export it again, as RGB.")


def as_grey(b_scans: Array) -> Array:
    for red, green, blue in b_scans.transpose(0, 3, 1, 2):
        colour = np.maximum(np.maximum(red, green), blue) - np.minimum(np.minimum(red, green), blue)
        if np.mean(colour > COLOURED) > 0.1:
            raise Unsupported("This is in colour: false-colour B-scans, or a report. Export plain B-scans in grey.")
        if np.mean(colour.max(axis=0) > DRAWN) > 0.5:  # A line's bright pieces would pass for foci.
            raise Unsupported("Lines are drawn on these B-scans. Export them without layers or other overlays.")
    return np.ascontiguousarray(b_scans[..., 1])
