"""Training batches: patches of rehearsed atlases, bent towards other atlases, turned, mirrored and relit."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from anatomykit.atlas.fusion.shares import Shares
from anatomykit.atlas.learned.mirroring import mirrored_classes
from anatomykit.atlas.model import AtlasModel
from anatomykit.image import Grid
from anatomykit.image.grid import apply_affine
from anatomykit.image.volume import Volume, local_maximum, points_of
from anatomykit.registration.affine import rotation

PATCH_VOXELS = 40_000
BATCH = 2
NODES = (6, 6, 6)  # at which a patch's deformation is computed
CENTRES_PER_CLASS = 300
BENT_SHARE, TURN_DEGREES, STRETCH = 0.7, 8.0, 0.08
MISLED_SHARE, MISLEADING = 0.5, 1.0  # of the votes are bent apart from the scan, by up to this part of a deformation
RELIGHT = 0.15
HOUNSFIELD_RELIGHT = 0.05
ODD_SHARE, ODDNESS = 0.4, 4.0  # of the patches have organs relit on their own, by this many times as much
ANYWHERE_SHARE = 0.2
ABSENT_CLASSES = 6

Sampled = tuple[Tensor, Tensor]  # the classes nearby, and their shares (class, k, j, i)


@dataclass(frozen=True, eq=False)
class Example:
    """A rehearsal as the learners keep it, on its working grid. `affine` places that grid in the frame's space."""

    index: int
    scan: Volume
    vote: Shares
    truth: Tensor
    affine: np.ndarray


@dataclass(frozen=True, eq=False)
class Batch:
    """`scan` is (n, 2, k, j, i); `vote` and `truth` are (n, class, k, j, i).

    `classes` are the background, those nearby and a few others, so that a step costs the same however many there are.
    """

    scan: Tensor
    classes: Tensor
    vote: Tensor
    truth: Tensor


def patch_shape(shapes: np.ndarray, spacing: np.ndarray, multiple: np.ndarray) -> np.ndarray:
    """About `PATCH_VOXELS`, as near a cube in millimetres as the examples' `shapes` (n, 3) allow."""
    shape, largest = multiple.copy(), np.median(shapes, axis=0)
    while shape.prod() < PATCH_VOXELS and (growing := shape + multiple / 2 <= largest).any():
        axis = np.where(growing, shape * spacing, np.inf).argmin()
        shape[axis] += multiple[axis]
    return shape


class Patches:
    """Every class is the centre of a patch equally often, most often where the vote has it wrong."""

    def __init__(self, model: AtlasModel, examples: Sequence[Example], spacing: np.ndarray, multiple: np.ndarray):
        self.model, self.examples, self.spacing = model, examples, spacing
        self.shape = patch_shape(np.array([e.scan.grid.extent / spacing for e in examples]), spacing, multiple)
        self.swapped = mirrored_classes(model)
        self.relight = HOUNSFIELD_RELIGHT if model.atlases[0].window.hounsfield else RELIGHT
        self.centres = [_centres(example) for example in examples]

    def batch(self, random: np.random.Generator, among: Sequence[int]) -> Batch:
        scans, votes, truths = zip(*(self._patch(random, random.choice(among)) for _ in range(BATCH)))
        absent = votes[0][0].new_tensor(random.permutation(len(self.model.classes))[:ABSENT_CLASSES])
        classes = torch.cat([absent.new_zeros(1), absent, *(numbers for numbers, _ in votes + truths)]).unique()

        def stacked(parts: Sequence[Sampled]) -> Tensor:
            result = scans[0].new_zeros(BATCH, len(classes), *self.shape)
            for patch, (numbers, shares) in zip(result, parts):
                patch[torch.searchsorted(classes, numbers)] = shares
            return result

        return Batch(torch.stack(scans), classes, stacked(votes), stacked(truths))

    def _patch(self, random: np.random.Generator, number: int) -> tuple[Tensor, Sampled, Sampled]:
        example, choices = self.examples[number], self.centres[number]
        centres = choices[random.integers(len(choices))]
        mirror = self.swapped is not None and random.random() < 0.5
        centre = centres[random.integers(len(centres))] + random.normal(0, self.shape / 8)
        anywhere = random.random() < ANYWHERE_SHARE
        grid = self._grid(example, random.uniform(0, example.truth.shape) if anywhere else centre, mirror)
        device = example.truth.device
        points = points_of(grid, device)
        if random.random() < BENT_SHARE:
            points = points_of(grid.moved(_turn(random, grid.centre)), device)
            points += self._bend(random, example, grid) * random.random()
        voting = points
        if random.random() < MISLED_SHARE:
            voting = points + self._bend(random, example, grid) * (MISLEADING * random.random())
        vote = self._sampled(example.vote, example.scan.grid, voting, mirror)
        certain = Shares(example.truth[None], torch.ones((), device=device).expand(1, *example.truth.shape))
        truth = self._sampled(certain, example.scan.grid, points, mirror)
        scan, resemblance = example.scan.at(points)
        if random.random() < ODD_SHARE:
            numbers, shares = truth
            gains = scan.new_tensor(np.exp(ODDNESS * self.relight * random.normal(-0.5, 1, len(numbers))))
            scan = (scan * torch.tensordot(gains.where(numbers > 0, 1), shares, 1)).clamp_(
                max=max(1, float(scan.max()))
            )
        return torch.stack([self._relit(random, scan), resemblance]), vote, truth

    def _grid(self, example: Example, centre: np.ndarray, mirror: bool) -> Grid:
        """Along the example's axes, on its own voxels where they have the network's size, and within it if it fits."""
        own = example.scan.grid
        step = np.where(np.abs(np.log(self.spacing / own.spacing)) < 0.15, 1, self.spacing / own.spacing)
        room = np.array(own.shape) - self.shape * step
        corner = np.clip(centre - self.shape * step / 2, np.minimum(room, 0), np.maximum(room, 0)).round()
        affine = own.affine @ np.block([[np.diag(step), corner[:, None]], [np.zeros(3), 1]])
        return Grid(tuple(self.shape), affine).crop((slice(None), slice(None), slice(None, None, -1 if mirror else 1)))

    def _bend(self, random: np.random.Generator, example: Example, grid: Grid) -> Tensor:
        """How the example differs from another atlas within a patch: displacements (3, k, j, i) about their mean."""
        fields, other = self.model.frame.fields, self.examples[int(random.integers(len(self.examples)))]
        nodes = apply_affine(example.affine, grid.resized(NODES).points().reshape(-1, 3))
        shifts = fields[example.index].at_points(nodes) - fields[other.index].at_points(nodes)
        shifts = np.linalg.solve(example.affine[:3, :3], (shifts - 0.7 * shifts.mean(0)).T)
        return F.interpolate(example.scan.data.new_tensor(shifts).view(1, 3, *NODES), grid.shape, mode="trilinear")[0]

    def _sampled(self, shares: Shares, grid: Grid, points: Tensor, mirror: bool) -> Sampled:
        corners = points[:, ::3, ::3, ::3].flatten(1).T.cpu().numpy()
        box = grid.box_around(
            grid.to_world(grid.to_index(corners).clip(0, np.array(grid.shape) - 1)), 3 * self.spacing.max()
        )
        classes, weights = (part[(slice(None), *box)] for part in (shares.classes, shares.shares))
        count, classes = len(self.model.classes), classes.long()
        nearby = torch.bincount(classes.flatten(), minlength=count) > 0
        dense = weights.new_zeros(int(nearby.sum()), *weights.shape[1:])
        dense.scatter_add_(0, (nearby.cumsum(0) - 1)[classes], weights)
        numbers = classes.new_tensor(self.swapped if mirror else range(count))[nearby]
        return numbers, Volume(dense, grid.crop(box)).at(points)

    def _relit(self, random: np.random.Generator, scan: Tensor) -> Tensor:
        shading = scan.new_tensor(random.normal(random.normal(0, self.relight), self.relight / 2, (1, 1, 3, 3, 3)))
        gain = F.interpolate(shading.exp(), scan.shape, mode="trilinear", align_corners=True)[0, 0]
        scan = scan.clamp_(min=0).pow_(np.exp(random.normal(0, self.relight))).mul_(gain)
        return scan.add_(torch.randn_like(scan), alpha=0.2 * self.relight * random.random())


def _turn(random: np.random.Generator, centre: np.ndarray) -> np.ndarray:
    matrix = np.diag([*np.exp(random.normal(0, STRETCH / 2, 3) + random.normal(0, STRETCH)), 1])
    for axis in range(3):
        matrix = rotation(axis, random.normal(0, TURN_DEGREES if axis == 2 else TURN_DEGREES / 2)) @ matrix
    matrix[:3, 3] = centre - matrix[:3, :3] @ centre
    return matrix


def _centres(example: Example) -> list[np.ndarray]:
    """For each class, some voxels on its border or where it is wrong."""
    truth, voted = example.truth, example.vote.classes[0]
    where = ((truth != voted) | (local_maximum(truth) != -local_maximum(-truth))).nonzero()
    owners = truth.where(truth > 0, voted)[tuple(where.T)]
    groups = [where[owners == number].cpu().numpy() for number in owners.unique() if number]
    return [group[:: 1 + len(group) // CENTRES_PER_CLASS] for group in groups] or [np.array([truth.shape]) // 2]
