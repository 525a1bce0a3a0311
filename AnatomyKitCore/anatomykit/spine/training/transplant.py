"""A scan for a bare label map: its vertebrae, drawn into another patient's body in place of that patient's own."""

import numpy as np
import torch

from anatomykit.image import Grid, Image
from anatomykit.image.volume import Volume, blurred, depth_inside, local_maximum, points_of
from anatomykit.spine.curve import Curve
from anatomykit.spine.levels import LABELS, NAMES, SACRUM
from anatomykit.spine.networks import READER_MM
from anatomykit.spine.training.cases import CPU, RIB, Case
from anatomykit.spine.training.rendering import paint_bones, paint_discs, texture

MARGINS_MM = np.array([[-66, -48, -30], [66, 92, 30]])


def counterparts(shape: Case, host: Case) -> dict[str, str]:
    """The host's level for each of the shape's. With an L6, the lumbar ones are counted from the sacrum."""
    shift = ("L6" in host.names) - ("L6" in shape.names)
    pairs = {name: f"L{int(name[1:]) + shift}" if name[0] == "L" else name for name in shape.names if name != SACRUM}
    if "L1" in shape.names and "T11" in shape.names and "T12" not in shape.names:  # eleven pairs of ribs
        pairs |= {name: f"T{int(name[1:]) + 1}" for name in ("T9", "T10", "T11") if name in pairs}
    return {name: other for name, other in pairs.items() if other in host.names}


def transplant(shape: Case, host: Case, random: np.random.Generator) -> Case:
    """The levels that both have, with the host's ribs, sacrum and organs bent to fit."""
    assert host.scan
    pairs = counterparts(shape, host)
    names, replaced = _span(shape, list(pairs)), _span(host, list(pairs.values()))
    centres = np.array([shape.centre(name) for name in names])
    ends_at_sacrum = host.names[-1] == SACRUM and replaced[-1] == host.names[-2]
    corners = np.array([centres.min(0), centres.max(0)]) + MARGINS_MM
    corners[0, 2] -= 70 * ends_at_sacrum
    corners[1, 2] += 30 * (names[0] == "C1")
    grid = Grid.covering(corners, READER_MM)
    coarse = grid.coarsened(6)
    here = points_of(grid, CPU)
    shifts = _bent(coarse.points(), shape, host, pairs) - coarse.points()
    there = here + Volume(torch.from_numpy(shifts).float().movedim(-1, 0).contiguous(), coarse).on(grid).data

    scan = Volume(torch.from_numpy(host.scan.array[None].astype(np.float32)), host.scan.grid).at(there)[0]
    labels = _labels_at(host, there) * (depth_inside(host.labels.grid, there) > 0)
    own = _labels_at(shape, here) * (depth_inside(shape.labels.grid, here) > 0)
    own *= _among(own, names)
    removed = _among(labels, replaced)
    labels = torch.where(own > 0, own, labels * ~removed)
    gap = blurred((local_maximum(removed.float(), 2) * ((labels == 0) | (own > 0))), 0.7) * (scan > -200)
    scan = torch.lerp(scan, (texture(grid, 7, random) * 45 + random.uniform(0, 50)).clamp_(-100, 60), gap)
    scan = torch.where(labels > own, scan, paint_discs(scan, (labels > 0) & (labels != RIB), grid, random))
    scan = paint_bones(scan, own, grid, random)

    if ends_at_sacrum:
        misses = (there - there.new_tensor(host.centres[-1])[:, None, None, None]).square_().sum(0)
        names, centres = (*names, SACRUM), np.vstack([centres, here.flatten(1)[:, misses.argmin()].numpy()])
    case = Case(Image(labels.numpy(), grid, shape.labels.source), names, centres, host.has_ribs)
    return case.showing(Image(scan.numpy(), grid), rendered=True)


def _span(case: Case, names: list[str]) -> tuple[str, ...]:
    return case.names[case.names.index(names[0]) : case.names.index(names[-1]) + 1]


def _among(labels: torch.Tensor, names: tuple[str, ...]) -> torch.Tensor:
    wanted = np.isin(np.arange(256), [LABELS[name] for name in NAMES if name in names])
    return torch.from_numpy(wanted[labels.numpy()])


def _labels_at(case: Case, points: torch.Tensor) -> torch.Tensor:
    return Volume(torch.from_numpy(np.array(case.labels.array[None])), case.labels.grid).nearest_at(points)[0]


def _bent(points: np.ndarray, shape: Case, host: Case, pairs: dict[str, str]) -> np.ndarray:
    """Where `points` lie in the host: a blend of the maps that take each vertebra to its counterpart."""
    centres, axes, sizes = _poses(shape, list(pairs))
    host_centres, host_axes, host_sizes = _poses(host, list(pairs.values()))
    scale = np.clip(np.median(host_sizes / sizes), 0.8, 1.25)
    total, weights = np.zeros_like(points), np.zeros((*points.shape[:-1], 1))
    for centre, frame, host_centre, host_frame in zip(centres, axes, host_centres, host_axes):
        local = (points - centre) @ frame.T
        weight = (np.square(local) @ [1, 0.25, 0.4] + 300)[..., None] ** -3
        total += weight * (host_centre + scale * local @ host_frame)
        weights += weight
    return total / weights


def _poses(case: Case, names: list[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each vertebra's centre, axes and size. The sacrum is left out, since most label maps lack it."""
    curve = Curve.through(case.centres[: len(case.names) - (case.names[-1] == SACRUM)], 1, 1)
    centres = np.array([case.centre(name) for name in names])
    voxels = np.bincount(case.labels.array.ravel(), minlength=256)[[LABELS[name] for name in names]]
    return centres, curve.frames(curve.to_places(centres)[:, 0])[1], np.cbrt(voxels * case.labels.grid.voxel_mm3)
