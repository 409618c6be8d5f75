"""Areas and distances on the curved retina. Places are x and y in pixels, from the centre of the top left one."""

import numpy as np
from scipy import ndimage
from scipy.interpolate import RBFInterpolator
from scipy.spatial import ConvexHull

from pipelines.imaging.arrays import Array, Mask
from pipelines.imaging.geometry import Curved, Stereographic, Surface

Shape = tuple[int, ...]
ROWS_AT_ONCE = 256  # A whole field has ten million pixels.
GRID_POINTS = 129  # With so many along a side, the cells of a surface are flat to 0.01%.
FITTED_POINTS = 30  # At most so many are fitted along a side.
PAST_THE_MAP = 0.04  # A sparse map may stop short of the border by this share of the image.


def surface_through(places: Array, points: Array, shape: Shape, axial_length_mm: float) -> Surface:
    """Fits a smooth surface to a sparse map, whose x and y count from the corner. Triangles would cut the curve."""
    places = places / shape[1::-1]
    _, spread = np.unique(np.rint(places * FITTED_POINTS), axis=0, return_index=True)
    grid = np.dstack(np.meshgrid(*[np.linspace(0, 1, GRID_POINTS)] * 2)).reshape(-1, 2)
    fitted = RBFInterpolator(places[spread], points[spread], kernel="quintic")(grid)
    for *normal, offset in ConvexHull(places).equations:
        fitted[grid @ normal + offset > PAST_THE_MAP] = np.nan
    return Surface(fitted.reshape(GRID_POINTS, GRID_POINTS, 3), axial_length_mm)


def on_grid(grid: Array, shape: Shape, x: Array, y: Array, cells: bool = False) -> Array:
    """Interpolates a grid that spans the image. Its values are of its points, or else of the `cells` between them."""
    rows, columns = grid.shape
    at = [(y + 0.5) / shape[0] * (rows - 1 + cells), (x + 0.5) / shape[1] * (columns - 1 + cells)]
    return np.asarray(ndimage.map_coordinates(grid, np.array(at) - cells / 2, order=1, mode="nearest"))


def in_radii(projection: Stereographic, shape: Shape, x: Array, y: Array) -> tuple[Array, Array]:
    """Gives places in radii of the eye from the projection's centre, on the plane that touches the eye there."""
    x_angle, y_angle = np.radians([projection.x_angle_deg, projection.y_angle_deg])
    return (x + 0.5 - shape[1] / 2) * x_angle, (y + 0.5 - shape[0] / 2) * y_angle


def points_mm(geometry: Curved, shape: Shape, x: Array, y: Array) -> Array:
    if isinstance(geometry, Stereographic):
        u, v = in_radii(geometry, shape, x, y)
        quarter = (u**2 + v**2) / 4
        return np.asarray(np.column_stack([u, v, 1 - quarter]) / (1 + quarter[:, None]) * geometry.axial_length_mm / 2)
    return np.column_stack([on_grid(geometry.points_mm[..., axis], shape, x, y) for axis in range(3)])


def cell_areas_mm2(grid: Array) -> Array:
    """A cell's area is half the cross product of its diagonals."""
    diagonals = grid[1:, 1:] - grid[:-1, :-1], grid[1:, :-1] - grid[:-1, 1:]
    return np.asarray(np.linalg.norm(np.cross(*diagonals), axis=2) / 2)


def pixel_areas_mm2(geometry: Curved, shape: Shape, x: Array, y: Array) -> Array:
    """A stereographic projection magnifies lengths by 1 + rho^2 / 4, at rho radii from its centre."""
    if isinstance(geometry, Stereographic):
        u, v = in_radii(geometry, shape, x, y)
        angles = np.radians([geometry.x_angle_deg, geometry.y_angle_deg])
        at_centre = (geometry.axial_length_mm / 2) ** 2 * angles.prod()
        return np.asarray(at_centre / (1 + (u**2 + v**2) / 4) ** 2)
    cells = cell_areas_mm2(geometry.points_mm)
    return on_grid(cells * cells.size / (shape[0] * shape[1]), shape, x, y, cells=True)


def centre_pixel_mm(geometry: Curved, shape: Shape) -> float:
    x, y = (np.array([side / 2 - 0.5]) for side in shape[1::-1])
    return float(np.sqrt(pixel_areas_mm2(geometry, shape, x, y)[0]))


def true_area_mm2(mask: Mask, geometry: Curved) -> float | None:
    """Gives the area on the retina, or None where the file does not map all of the mask."""
    area = 0.0
    for top in range(0, len(mask), ROWS_AT_ONCE):
        y, x = np.nonzero(mask[top : top + ROWS_AT_ONCE])
        area += float(pixel_areas_mm2(geometry, mask.shape, x, y + top).sum())
    return None if np.isnan(area) else area


def distances_mm(geometry: Curved, shape: Shape, start: tuple[float, float], ends: Array) -> Array:
    """Measures along the retina to each row of `ends`. It gives NaN where the file does not map both places."""
    points = points_mm(geometry, shape, *np.vstack([start, ends]).T)
    chords = np.linalg.norm(points[1:] - points[0], axis=1)
    return np.asarray(geometry.axial_length_mm * np.arcsin(np.minimum(chords / geometry.axial_length_mm, 1)))
