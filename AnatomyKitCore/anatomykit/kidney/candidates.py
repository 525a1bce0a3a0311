"""Regions of low z-score, and the features by which they are classified."""

import numpy as np
from scipy import ndimage

from anatomykit.kidney import contour
from anatomykit.kidney.normal_map import FRAME_SIZE, Deviation, Frame

SEED_Z = -1.0
GROW_TO = 0.45  # a region takes in what is at least this share as deep as its lowest point
SMALLEST = 0.005  # of the kidney's area


def propose(frame: Frame, deviation: Deviation) -> list[np.ndarray]:
    """Disjoint masks over the frame's points, the deepest first."""
    z = ndimage.gaussian_filter(np.minimum(deviation.z, 1.3 * deviation.plain_z)[frame.nearest], 1.0)
    z[~frame.inside] = 0
    seeds = np.argwhere((z == ndimage.minimum_filter(z, 5)) & (z < SEED_Z))
    free, regions = frame.inside.copy(), []
    for seed in map(tuple, seeds[np.argsort(z[tuple(seeds.T)])]):
        if free[seed]:
            pieces, _ = ndimage.label(free & (z < min(GROW_TO * z[seed], 0.7 * SEED_Z)))
            region = pieces == pieces[seed]
            if region.sum() >= SMALLEST * len(frame.points):
                regions.append(region[frame.inside])
                free &= ~ndimage.binary_dilation(region, iterations=2)
    return regions


def loss(deviation: Deviation, region: np.ndarray) -> float:
    """The share of the expected uptake that a region lacks."""
    return float(np.clip(1 - deviation.uptake[region].sum() / deviation.expected[region].sum(), 0, 1))


def core_loss(deviation: Deviation, region: np.ndarray) -> float:
    """The same in its deepest quarter, which the camera's blur has filled in least."""
    depth = (deviation.expected - deviation.uptake) / (deviation.expected + 0.2)  # the faint rim is unreliable
    return loss(deviation, region & (depth >= np.quantile(depth[region], 0.75)))


def context(side: str, rings: dict[str, np.ndarray], counts: dict[str, float]) -> np.ndarray:
    """Features of a whole kidney: its proportions, and its length, size and counts against the other's."""
    other = next((name for name in rings if name != side), side)
    own, others = (
        np.array([contour.length(rings[s]), contour.size(rings[s]), counts[s] + 1e-9]) for s in (side, other)
    )
    limits = np.array([0.25, 0.25, 0.5])
    return np.append(np.clip(np.log(own / others), -limits, limits), own[0] / own[1])


def features(frame: Frame, deviation: Deviation, region: np.ndarray, whole_kidney: np.ndarray) -> np.ndarray:
    """A region's position, size, shape, depth and surroundings, the outline beside it, and the kidney's `context`."""
    points = frame.points[region]
    where = (points.mean(0) - frame.points.mean(0)) / FRAME_SIZE
    across, along = np.sqrt(np.linalg.eigvalsh(np.cov(points.T, bias=True) + np.eye(2) / 12))
    distance = ndimage.distance_transform_edt(~(region[frame.nearest] & frame.inside))[frame.inside]
    near, far, rest = distance <= 2.5, (distance > 2.5) & (distance <= 6), distance > 2.5
    far, rest = (part if part.any() else near for part in (far, rest))
    depth, deficit = frame.depth[region], deviation.expected - deviation.uptake
    values = [*where, *np.abs(where), np.log(region.mean()), np.log(along / across), depth.min(), depth.mean()]
    values += [depth.max(), np.mean(depth < 0.06), loss(deviation, region), deficit[region].max()]
    values += [deviation.uptake[region].mean(), deviation.uptake[region].max(), deviation.uptake[far].mean()]
    for z in (deviation.z, deviation.plain_z):
        strength = z[region].sum() / np.sqrt(region.sum())
        parts = [z[region].min(), z[region].mean(), strength / 5, z[near].mean(), z[far].mean(), z[far].max()]
        values += list(np.arcsinh([*parts, z[rest].mean(), z[rest].std(), z[rest].min(), z.min() - z[region].min()]))
    values += [np.log(deviation.noise + 0.005), np.log(deviation.form.std() + 0.01)]
    return np.concatenate([values, _outline_beside(frame, deviation, points.mean(0)), whole_kidney])


def _outline_beside(frame: Frame, deviation: Deviation, point: np.ndarray) -> np.ndarray:
    """A scar that the outline has partly followed shows as a flat stretch with a soft edge."""
    nearest = int(np.linalg.norm(frame.ring[::2] - point, axis=1).argmin())
    bulges = np.roll((deviation.form[:-1].reshape(-1, 2) * contour.normals(frame.ring)[::2]).sum(1), -nearest)
    edge = deviation.edge.take(2 * nearest + np.array([-2, 0, 2]), axis=0, mode="wrap").mean(0)
    return np.append(edge, bulges[np.arange(4)] + bulges[-np.arange(4)])


def hits(region: np.ndarray, lesion: np.ndarray) -> bool:
    """Whether a region counts as finding a marked lesion: it covers 30 % of the smaller, with a Dice above 0.1."""
    areas, shared = (np.count_nonzero(region), np.count_nonzero(lesion)), np.count_nonzero(region & lesion)
    return bool(shared >= 0.3 * min(areas) and shared > 0.05 * sum(areas))
