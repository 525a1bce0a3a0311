"""A generated upper abdomen in CT. Each seed is another patient, with other proportions, pose and noise."""

import numpy as np
from scipy import ndimage

from anatomykit.image import Grid, Image, Segmentation, Structure
from anatomykit.registration.affine import rotation

FIELD_OF_VIEW_MM = np.array([216.0, 240.0, 320.0])
STRUCTURES = (
    Structure(1, "liver", (0.87, 0.51, 0.40)),
    Structure(2, "right kidney", (0.93, 0.80, 0.30)),
    Structure(3, "left kidney", (0.40, 0.78, 0.55)),
    Structure(4, "spleen", (0.62, 0.45, 0.85)),
)


def make_phantom(seed: int, spacing: float = 4.0) -> tuple[Image, Segmentation]:
    random = np.random.default_rng(seed)
    shape = np.round(FIELD_OF_VIEW_MM / spacing).astype(int)
    grid = Grid.upright(tuple(shape), spacing, random.uniform(-200, 0, 3))
    x, y, z = points = _anatomical_positions(grid, random)
    hounsfield, labels = np.full(grid.shape, -1000.0), np.zeros(grid.shape, np.uint8)

    def blob(centre: tuple[float, ...], radii: tuple[float, ...], variation: float = 1.0) -> np.ndarray:
        middle = centre + variation * random.normal(0, 3.5, 3)
        size = radii * np.exp(variation * random.normal(0, 0.07, 3))
        return np.square((points.T - middle) / size).sum(-1).T < 1

    def paint(where: np.ndarray, value: float, label: int = 0) -> None:
        hounsfield[where], labels[where] = value, label

    trunk = np.hypot(x / 132, y / 96)
    cavity = trunk < 0.82
    paint(trunk < random.uniform(1.0, 1.08), -100)
    paint(trunk < 0.92, 45)
    paint((np.abs(trunk - 0.87) < 0.035) & ((z + 0.35 * y) % 30 < 11) & (z + 0.35 * y > -25), 600)
    paint(cavity, -90)
    for side in (-1, 1):
        paint(cavity & blob((58 * side, 10, 118), (58, 72, 62)), -820)
        paint(np.hypot((x - 27 * side) / 19, (y - 64) / 15) < 1, 50)
    paint(blob((14, -25, 98), (44, 38, 34)), 160)
    for _ in range(14):
        paint(
            cavity & blob((random.uniform(-70, 70), random.uniform(-55, -10), random.uniform(-95, -25)), (17, 13, 13)),
            35,
        )
    liver = cavity & (blob((-56, 0, 34), (52, 62, 52)) | blob((-5, -36, 44), (52, 27, 25)))
    paint(liver, random.normal(95, 8), 1)
    paint(liver & (np.abs(np.sin(x / 13) + np.sin(y / 11 + z / 17)) < 0.2) & (np.abs(np.sin(z / 12)) < 0.5), 165, 1)
    paint(cavity & blob((44, -22, 26), (27, 25, 32)), 15)
    paint(cavity & blob((78, 30, 36), (22, 32, 40)), random.normal(115, 8), 4)
    for label, centre in ((2, (-54, 36, -44)), (3, (54, 36, -32))):
        kidney = cavity & blob(centre, (23, 24, 44))
        hilum = blob((0.68 * centre[0], 27, centre[2]), (13, 11, 15), 0.3)
        paint(kidney & ~hilum, random.normal(175, 10), label)
    paint(np.hypot(x - 10, y - 12) < 10, 200)
    spine = np.hypot(x, y - 42) < 18
    paint(spine, 90)
    paint(spine & (z % 32 < 24), 380)

    seen = ndimage.gaussian_filter(hounsfield, 0.55) + random.normal(0, 12, grid.shape)
    image = Image(np.maximum(seen, -1024).astype(np.int16), grid, f"phantom {seed}")
    return image, Segmentation((labels,), grid, STRUCTURES)


def _anatomical_positions(grid: Grid, random: np.random.Generator) -> np.ndarray:
    """Where each voxel lies in the standard anatomy: (3, k, j, i) millimetres to the left, back and head."""
    pose = np.linalg.multi_dot([rotation(axis, random.normal(0, 3))[:3, :3] for axis in range(3)])
    points = (grid.points() - grid.centre + random.normal(0, 4, 3)) @ pose * np.exp(random.normal(0, 0.04, 3))
    bends = [ndimage.zoom(random.normal(0, 4, (4, 4, 5)), np.divide(grid.shape, (4, 4, 5)), order=2) for _ in range(3)]
    return np.moveaxis(points, -1, 0) + bends
