"""Model-labelled discs, foveas and outlines of the readable retina in Optos images.

They are rough, and no clinician has seen them. Points are x, y in per cent of the image's size.
"""

import cv2
import numpy as np

from pipelines.imaging.arrays import Mask
from pipelines.lab.data.datasets import Sample
from pipelines.model.structures import Landmarks, Point

OUTLINES = {
    "mshf/UWF-mosaic-108": "32,6 70,6 84,18 94,36 95,56 86,73 72,89 58,86 42,86 28,80 15,68 9,52 7,34 16,18",
    "mshf/UWF-mosaic-110": "8,34 22,27 38,21 55,20 72,23 88,31 93,42 86,55 78,68 68,79 54,85 32,84 16,75 4,58 3,45",
    "mshf/UWF-mosaic-112": "32,5 76,5 89,14 95,34 95,46 85,53 80,68 72,80 66,90 44,91 24,88 12,77 3,62 4,40 14,20",
    "mshf/UWF-mosaic-113": "30,12 48,12 66,16 86,14 95,28 97,52 91,70 78,86 66,93 46,91 30,85 22,74 12,62 11,42 18,24",
    "mshf/UWF-mosaic-115": "32,7 70,7 88,14 96,36 96,58 86,75 73,94 50,95 38,88 28,75 16,62 7,52 5,36 14,20",
    "mshf/UWF-mosaic-119": "12,24 30,19 50,17 68,20 82,27 92,35 94,56 87,74 76,86 62,90 48,82 32,71 18,58 9,44 6,34",
    "mshf/UWF-mosaic-120": "29,13 48,9 66,11 82,19 95,28 97,50 90,68 81,84 68,92 44,94 27,89 15,76 4,58 5,46 16,28",
    "uwafa/1": "30,8 58,7 80,14 87,28 93,54 90,63 79,68 76,79 66,88 58,95 30,95 16,86 5,75 8,52 17,18",
    "uwafa/2": "24,13 44,10 72,7 86,10 89,40 95,70 88,80 78,90 62,94 38,94 26,86 16,78 5,72 4,44 12,24",
    "uwafa/3": "30,12 52,9 80,9 88,18 92,46 96,68 95,84 84,94 56,96 40,92 26,84 12,76 5,62 9,42 19,22",
    "uwafa/4": "30,9 60,9 84,12 93,28 97,52 92,66 82,78 68,86 50,85 32,85 18,78 10,64 7,44 15,28",
    "lpuwf/1": "30,12 50,7 68,9 82,15 87,28 94,43 93,56 83,69 66,81 52,91 36,88 20,78 6,64 5,42 14,22",
    "lpuwf/2": "32,7 70,8 86,10 94,28 97,52 92,66 80,69 66,72 52,76 48,92 36,92 34,78 36,63 20,60 12,49 6,34 18,15",
    "lpuwf/3": "32,8 56,9 80,12 91,18 95,40 95,68 89,84 78,94 56,96 34,91 20,82 8,68 5,48 10,28 20,15",
    "lpuwf/4": "32,11 60,8 82,12 90,28 95,50 93,68 84,84 72,92 46,93 28,89 14,78 4,66 5,44 16,24",
}
LANDMARKS = {  # the disc's x, y and width, and the fovea's x and y
    "mshf/UWF-mosaic-108": (60.6, 47.9, 3.6, 50.0, 49.0),
    "mshf/UWF-mosaic-110": (38.9, 46.9, 3.5, 49.8, 49.0),
    "mshf/UWF-mosaic-112": (39.5, 48.0, 3.5, 50.2, 48.9),
    "mshf/UWF-mosaic-113": (61.7, 48.9, 3.6, 51.3, 49.8),
    "mshf/UWF-mosaic-115": (60.7, 47.1, 3.5, 50.4, 48.4),
    "mshf/UWF-mosaic-119": (61.3, 49.9, 3.6, 50.6, 48.8),
    "mshf/UWF-mosaic-120": (39.5, 47.0, 3.5, 50.3, 48.8),
    "uwafa/1": (40.3, 50.2, 4.6, 51.9, 51.2),
    "uwafa/2": (61.6, 50.1, 4.5, 49.9, 53.2),
    "uwafa/3": (67.1, 54.4, 4.5, 51.7, 56.9),
    "uwafa/4": (62.0, 50.2, 3.8, 51.5, 51.9),
    "lpuwf/1": (63.2, 48.0, 3.9, 51.5, 50.0),
    "lpuwf/2": (62.5, 50.0, 3.8, 50.3, 50.8),
    "lpuwf/3": (61.5, 47.1, 3.8, 51.0, 50.0),
    "lpuwf/4": (61.9, 50.8, 4.0, 50.5, 51.5),
}


def name_of(sample: Sample) -> str:
    return f"{sample.folder.name}/{sample.path.stem}"


def marked_landmarks(sample: Sample, rows: int, columns: int) -> Landmarks:
    x, y, width, *fovea = np.array(LANDMARKS[name_of(sample)]) * [columns, rows, columns, columns, rows] / 100
    return Landmarks(Point(*fovea), Point(x, y), width)


def field_outline(sample: Sample, rows: int, columns: int) -> Mask:
    points = np.array([point.split(",") for point in OUTLINES[name_of(sample)].split()], float)
    corners = np.rint(points * [columns, rows] / 100).astype(np.int32)
    return np.asarray(cv2.fillPoly(np.zeros((rows, columns), np.uint8), [corners], 1) > 0)
