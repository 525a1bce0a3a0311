"""A generated cardiac CT. Each seed is another patient, with other chambers, fat, pose, contrast and noise.

The sac is a line of soft tissue that is about a millimetre thick, and is missing from the image in patches.
The fat on its two sides is the same, and holds vessels and strands that look like it.
"""

import numpy as np
import torch
from numpy.typing import ArrayLike
from scipy import ndimage
from torch import Tensor

from anatomykit.atlas.pericardium.sac import SAC
from anatomykit.image import Grid, Image, Segmentation
from anatomykit.image.volume import Volume, blurred, points_of, transformed
from anatomykit.registration.affine import rotation

FIELD_OF_VIEW_MM = np.array([176.0, 192.0, 208.0])
SHAPE_SPACING_MM = 2.5
BLUR_MM = 0.55
# Rows: towards the apex, the right ventricle and the front wall, in LPS.
HEART_AXES = np.array([[0.68, -0.55, -0.48], [-0.62, -0.78, 0.01], [0.38, -0.29, 0.88]])
# Centre and radii along those axes, and the wall's thickness, in millimetres.
CHAMBERS = {
    "left ventricle": ((18, -12, 0), (50, 33, 33), 10.0),
    "right ventricle": ((10, 19, -3), (45, 25, 33), 3.5),
    "left atrium": ((-38, -18, 4), (23, 27, 23), 2.5),
    "right atrium": ((-31, 26, -10), (25, 24, 27), 2.5),
}
MUSCLE, LUNG = 45.0, -830.0

Triple = tuple[float, float, float]


def make_phantom(
    seed: int, spacing: ArrayLike = 1.0, contrast: bool = True, invisible: float = 1 / 3
) -> tuple[Image, Segmentation]:
    """The scan and its true sac. `spacing` is one number, or three in array order.

    `invisible` is the share of the sac that leaves no trace in the scan.
    """
    random = np.random.default_rng(seed)
    shape = np.round(FIELD_OF_VIEW_MM / spacing).astype(int)
    grid = Grid.upright(tuple(shape), spacing, random.uniform(-200, 0, 3))
    body = _Body(grid, random)
    chambers, sac = _heart(body)
    left, right = (random.uniform(280, 480), random.uniform(130, 330)) if contrast else (MUSCLE, MUSCLE)
    _paint_chest(body, sac, left)
    _paint_heart(body, chambers, sac, left, right)
    _paint_sac(body, sac, invisible)

    seen = blurred(body.hounsfield, BLUR_MM / grid.spacing)
    noise = blurred(torch.from_numpy(random.standard_normal(grid.shape, np.float32)), BLUR_MM / grid.spacing)
    seen += noise * (random.uniform(15, 35) / noise.std())
    image = Image(seen.clamp_(min=-1024).round_().short().numpy(), grid, f"phantom {seed}")
    return image, Segmentation(((body.fine(sac) < 0).byte().numpy(),), grid, (SAC,))


class _Body:
    """Shapes are distances in millimetres on a coarse grid, negative inside. They are painted with partial volumes."""

    def __init__(self, grid: Grid, random: np.random.Generator) -> None:
        self.grid, self.random = grid, random
        self.coarse = grid.resized(np.round(grid.extent / SHAPE_SPACING_MM))
        pose = np.linalg.multi_dot([rotation(axis, random.normal(0, 4)) for axis in range(3)])
        pose[:3, :3] *= np.exp(random.normal(0, 0.05) + random.normal(0, 0.03, 3))
        pose[:3, 3] = np.add(random.normal(0, 3, 3), (6, 6, 10)) - pose[:3, :3] @ grid.centre
        straight = transformed(pose, points_of(self.coarse, torch.device("cpu")))
        self.points = straight + 2.5 * torch.stack([self.waves(30) for _ in range(3)])
        self.edge_mm = grid.voxel_mm3 ** (1 / 3)
        self.hounsfield = self.fine(random.uniform(-110, -80) + 7 * self.waves(6))

    def waves(self, size_mm: float) -> Tensor:
        """A smooth random field of unit variance, correlated like noise blurred by `size_mm`."""
        nodes = self.coarse.coarsened(size_mm / 3)
        pad = 8
        noise = self.random.standard_normal(np.add(nodes.shape, 2 * pad), np.float32)
        smooth = ndimage.gaussian_filter(noise, size_mm / nodes.spacing)
        field = torch.from_numpy(smooth[pad:-pad, pad:-pad, pad:-pad] / smooth.std())
        return blurred(Volume(field[None], nodes).on(self.coarse).data[0], size_mm / 6 / SHAPE_SPACING_MM)

    def ellipsoid(self, centre: Triple, radii: Triple, axes: ArrayLike | None = None) -> Tensor:
        """Its place and size vary from patient to patient."""
        size = self.points.new_tensor(radii * np.exp(self.random.normal(0, 0.07, 3))).view(3, 1, 1, 1)
        matrix = np.eye(4)
        matrix[:3] = np.c_[np.eye(3) if axes is None else axes, self.random.normal(0, 2, 3) - centre]
        scaled = transformed(matrix, self.points) / size
        reach = _length(scaled)
        return reach * (reach - 1) / _length(scaled / size).clamp_(min=1e-6)

    def tube(self, start: Triple, end: Triple, radius: float) -> Tensor:
        first, last = (self.points.new_tensor(p + self.random.normal(0, 2, 3)).view(3, 1, 1, 1) for p in (start, end))
        along = ((self.points - first) * (last - first)).sum(0) / (last - first).square().sum()
        return _length(self.points - first - along.clamp_(0, 1) * (last - first)) - radius * self.random.normal(1, 0.08)

    def fine(self, field: Tensor) -> Tensor:
        return Volume(field[None], self.coarse).on(self.grid).data[0]

    def paint(self, shape: Tensor, value: float) -> None:
        self.mix(self.fine(0.5 - shape / self.edge_mm), value)

    def paint_vessels(self, first: Tensor, second: Tensor, radius: float, value: float) -> None:
        """Where two surfaces cross."""
        self.mix(self.fine(first).hypot_(self.fine(second)).sub_(radius).div_(-self.edge_mm).add_(0.5), value)

    def paint_sheet(self, surface: Tensor, thickness: Tensor) -> None:
        """Soft tissue, in the share of each voxel that the sheet fills."""
        profile = self.fine(surface / self.edge_mm).abs_().neg_().add_(1).clamp_(min=0)
        self.mix(profile.mul_(self.fine(thickness / self.edge_mm)).mul_(self.hounsfield < MUSCLE), MUSCLE)

    def mix(self, share: Tensor, value: float) -> None:
        self.hounsfield.lerp_(share.new_tensor(value), share.clamp_(0, 1))


def _heart(body: _Body) -> tuple[list[Tensor], Tensor]:
    """The chambers, and the sac: it spans the grooves between them, and stands off by a fat layer of its own shape."""
    turn = np.linalg.multi_dot([rotation(axis, body.random.normal(0, 6))[:3, :3] for axis in range(3)])
    chambers = [body.ellipsoid(centre, radii, HEART_AXES @ turn) for centre, radii, _ in CHAMBERS.values()]
    roots = body.ellipsoid((-4, -4, 36), (28, 22, 22))
    hull = -5 * torch.logsumexp(torch.stack([*chambers, roots]) / -5, 0)
    in_front = torch.sigmoid(-body.points[1] / 25)
    layer = body.random.uniform(0.5, 5) * (0.3 + in_front) + 1.3 * body.waves(12) + 0.3 * body.waves(6)
    sac = blurred(hull, 5 / SHAPE_SPACING_MM) - layer
    return chambers, sac / _length(torch.stack(torch.gradient(sac, spacing=body.coarse.spacing.tolist()))).clamp(
        min=0.5
    )


def _paint_chest(body: _Body, sac: Tensor, blood: float) -> None:
    x, y, z = body.points
    random = body.random
    wall = torch.minimum((torch.hypot(x / 150, (y - 25) / 98) - 1) * 98, sac - 1)
    low_in_front = torch.sigmoid(-y / 25) * torch.sigmoid(-z / 25)
    outer_fat = (random.uniform(1, 7) * (0.5 + 2.5 * low_in_front) + 3 * body.waves(14)).clamp(min=0)
    mediastinum = torch.minimum(sac - outer_fat, (x + 4).abs() - 16 - 26 * torch.sigmoid((z - 25) / 10 - (y / 35) ** 2))
    dome = z + 32 + ((x + 35) / 22).square() + ((y - 5) / 22).square() + 2 * body.waves(20)
    lungs = torch.stack([-mediastinum, wall, 3 - dome]).amax(0)
    body.paint(lungs, LUNG + random.normal(0, 30))
    body.paint_vessels(9 * body.waves(10), (9 * body.waves(10)).abs() + (lungs + 3).clamp(min=0), 1.6, blood / 3)
    body.paint(torch.maximum(dome, 0.3 * outer_fat - 0.5 - sac), random.normal(65, 10))
    body.paint((wall - 9).abs() - 7, MUSCLE)
    ribs = torch.hypot(wall - 8, (torch.remainder(z - 0.25 * x.abs(), 30) - 15) * 0.7) - 4.5
    body.paint(torch.minimum(ribs, torch.hypot(wall - 9, x * 0.4) - 6), 380)
    body.paint(torch.maximum(torch.hypot(x, y - 88) - 18, (torch.remainder(z, 26) - 13).abs() - 10.5), 280)
    body.paint(torch.maximum(body.tube((24, 62, -120), (26, 62, 120), 12), 1 - sac), blood)
    body.paint(torch.maximum(body.tube((6, 50, -120), (-2, 54, 120), 7), 0.5 - sac), MUSCLE)
    in_fat = torch.sigmoid(lungs) * torch.sigmoid(sac - 2)
    body.paint_sheet(sac - 5 - 2.5 * body.waves(10), in_fat * (0.9 * body.waves(8) - 0.75).clamp(0, 1.2))
    body.paint_vessels(sac - 2 - 4 * body.waves(14).abs(), 20 * body.waves(16), 1.1, blood / 3)


def _paint_heart(body: _Body, chambers: list[Tensor], sac: Tensor, left: float, right: float) -> None:
    chambers = [torch.maximum(chamber + 0.7 * body.waves(5), sac + 0.3) for chamber in chambers]
    muscle = torch.stack(chambers).amin(0)
    vessels = [
        (body.tube((-8, 0, 18), (-14, -6, 130), 15), left),
        (body.tube((14, -22, 24), (20, 16, 62), 12), right),
        (body.tube((-36, 8, 10), (-36, 10, 130), 9), right),
        (body.tube((-32, 16, -20), (-28, 26, -110), 11), (right + MUSCLE) / 2),
        (body.tube((-55, 44, 20), (50, 40, 28), 6), left),
    ]
    body.paint(torch.stack([muscle, *(tube - 1.5 for tube, _ in vessels)]).amin(0), MUSCLE + 0.12 * (left - MUSCLE))
    pools = [chamber + wall for chamber, (*_, wall) in zip(chambers, CHAMBERS.values())]
    pools[1] = torch.maximum(pools[1], -chambers[0])
    pools[3] = torch.maximum(pools[3], 1 - chambers[2])
    for value, own in ((right, pools[1::2]), (left, pools[::2])):
        body.paint(torch.stack([*own, *(tube for tube, blood in vessels if blood == value)]).amin(0), value)
    grooves = (chambers[0] - chambers[1], torch.minimum(*chambers[:2]) - torch.minimum(*chambers[2:]))
    for groove, radius in zip((*grooves, 20 * body.waves(14)), (1.7, 2.0, 0.9)):
        body.paint_vessels(torch.maximum(muscle - 2, sac + 2), groove, radius, 0.8 * left)


def _paint_sac(body: _Body, sac: Tensor, invisible: float) -> None:
    """From the edges of its gaps, which are some centimetres wide, it thickens slowly to 0.7 to 1.6 mm."""
    field = body.waves(5)
    thickness = 1.5 * (field - field[sac.abs() < SHAPE_SPACING_MM].quantile(invisible))
    body.paint_sheet(sac, thickness.clamp(0, body.random.uniform(0.7, 1.6)))


def _length(vectors: Tensor) -> Tensor:
    return vectors.square().sum(0).sqrt_()
