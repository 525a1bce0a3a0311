"""What scanners and surgeons do to the picture of a spine."""

import numpy as np
import torch
from torch import Tensor

from anatomykit.image.volume import along_axes
from anatomykit.spine.curve import Curve
from anatomykit.spine.networks import BACK_MM, LEFT_MM, READER_MM
from anatomykit.spine.training.cases import RIB

METAL_HU = 3000.0


def rescanned(scan: Tensor, spacing: float, rendered: bool, random: np.random.Generator) -> Tensor:
    """Other bone density, noise, sharpness and slice thickness."""
    scan = scan + (scan - 70).clamp_(min=0) * random.uniform(-0.45, 0.5) + random.normal(0, 12)
    noise = random.uniform(10 * rendered, 45) * random.choice([0.5, 1, 1.6]) * READER_MM / spacing
    scan += noise * torch.randn(scan.shape)
    thickness = np.full(3, random.uniform(1.5, 2.2) if random.random() < 0.3 + 0.3 * rendered else 0)
    if random.random() < 0.25 + 0.3 * rendered:
        thickness[random.choice([0, 0, 0, 2])] = random.uniform(2, 5.5)
    sharpening = random.uniform(0, 1) * (not rendered and random.random() < 0.4)
    filters = [_slices(n, each / spacing, sharpening, random) for n, each in zip(scan.shape, thickness)]
    return along_axes(scan, filters)


def _slices(count: int, thickness: float, sharpening: float, random: np.random.Generator) -> Tensor:
    """The matrix that averages voxels into slices of this many voxels, and interpolates between those."""
    voxels = np.arange(count)
    if thickness <= 1:
        matrix = np.eye(count) - sharpening / 4 * (np.eye(count, k=1) + np.eye(count, k=-1) - 2 * np.eye(count))
    else:
        distance = np.abs(np.arange(-random.uniform(0, thickness), count + thickness, thickness)[:, None] - voxels)
        matrix = np.clip(1 - distance / thickness, 0, 1).T @ np.clip((thickness + 1) / 2 - distance, 0, 1)
    return torch.from_numpy(matrix / matrix.sum(1, keepdims=True)).float()


def operated(scan: Tensor, labels: Tensor, rows: np.ndarray, random: np.random.Generator) -> Tensor:
    """Some straightened spines get rods with screws and streaks, or cement. `rows` are the centres' heights."""
    along, back, left = (
        torch.from_numpy(values).float().view(shape)
        for values, shape in ((np.arange(len(scan)) * READER_MM, (-1, 1, 1)), (BACK_MM, (-1, 1)), (LEFT_MM, (-1,)))
    )
    rows = rows[(rows > -10) & (rows < len(scan) * READER_MM + 10)]
    if len(rows) and random.random() < 0.05:
        middle = random.normal([random.choice(rows), 0, 0], [2, 4, 6])
        blob = (1.5 * (along - middle[0])) ** 2 + (back - middle[1]) ** 2 + (left - middle[2]) ** 2
        cement = (blob < random.uniform(7, 16) ** 2) & (labels > 0) & (labels != RIB)
        scan = torch.where(cement, random.uniform(800, 2500), scan)
    if len(rows) and random.random() < 0.12:
        depth, aside, radius = random.uniform(35, 58), random.uniform(10, 26), random.uniform(2.5, 4.5)
        metal = (((back - depth) ** 2 + (left.abs() - aside) ** 2) < radius**2) & (along > random.uniform(-80, 50))
        streaks = 0.35 * metal.flatten(1).any(1).float().view(-1, 1, 1)
        for row in rows[random.random(len(rows)) < 0.6]:
            track = (along - row + 4) ** 2 + (left.abs() - aside * (0.45 + 0.55 * back / depth)) ** 2
            metal |= (track < radius**2) & (back > -8) & (back < depth)
            streaks += ((along - row + 4).abs() < radius + 1).float()
        angle = torch.atan2(back - depth, left.abs() - aside)
        rays = sum(torch.sin(angle * int(random.integers(3, 25)) + random.uniform(0, 7)) for _ in range(3))
        fading = 1 + torch.hypot(back - depth, left.abs() - aside) / 20
        scan = torch.where(metal, METAL_HU, scan + streaks * (rays * random.uniform(50, 350) / fading))
    return scan


def rods_beside(curve: Curve, points: Tensor, random: np.random.Generator) -> Tensor:
    """Which of `points` (3, ...) lie in a pair of rods behind the spine."""
    depth, aside = random.uniform(30, 55), random.uniform(10, 25)
    places = [(along, depth, side * aside) for along in range(0, curve.length, 5) for side in (-1, 1)]
    rods = torch.from_numpy(curve.to_world(np.array(places))).float()
    return (torch.cdist(points.flatten(1).T, rods).amin(1) < 5).view(points.shape[1:])
