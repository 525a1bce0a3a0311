"""Teaching the sac's forest and network on a model's atlases, each segmented from the others."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from anatomykit import progress
from anatomykit.atlas.model import AtlasModel
from anatomykit.atlas.pericardium.calibration import unbiased_margin
from anatomykit.atlas.pericardium.detector import FOREST_STEPS, Detector, forest_features
from anatomykit.atlas.pericardium.distances import Prior, fuse_distances, sac_classes
from anatomykit.atlas.pericardium.features import STEP_MM
from anatomykit.atlas.pericardium.hounsfield import working_scan
from anatomykit.atlas.pericardium.network import OFFSETS, RayNetwork, profiles
from anatomykit.atlas.pericardium.patches import VIEW_REACH, View, patch
from anatomykit.atlas.pericardium.sac import filled, sac_candidates, sac_labels
from anatomykit.atlas.pericardium.surface import RAYS, Surface, smoothed
from anatomykit.atlas.rehearsal import Rehearsal
from anatomykit.device import quick_type
from anatomykit.image import Image
from anatomykit.image.volume import Volume, blurred
from anatomykit.learning.forest import Forest
from anatomykit.learning.loop import Schedule, train
from anatomykit.learning.muon import Muon

FEWEST_ATLASES, MOST_ATLASES = 3, 20
FOREST_EXAMPLES = 6000  # from each atlas
FOREST_PEAK_MM, NETWORK_PEAK_MM = 0.8, 0.3  # the widths of the scores that are learned
STEPS_PER_ATLAS, PATCHES = 240, 8
LEARNING_RATE, WEIGHT_DECAY = 1e-2, 0.1
# The network's frames, as the share of the atlases' own error and the size of random bumps that each has.
FRAMES = ((1.0, 0.0), (-0.7, 0.45), (0.3, 0.9), (0.0, 1.05))


@dataclass(frozen=True, eq=False)
class _Lesson:
    """One atlas as the others see it: the forest's rows and targets, and the network's views."""

    scan: Volume
    prior: Prior
    truth: Surface
    rows: np.ndarray
    targets: np.ndarray
    views: list[View]


def learnable_sac(model: AtlasModel) -> list[int]:
    """The labels that make up the sac; none unless it is a CT model with enough atlases of one."""
    if not model.atlases[0].window.hounsfield or len(sac_candidates(model.structures)) != 1:
        return []
    labels = sac_labels(model.structures, "the model")
    return labels if _count(model, labels) >= FEWEST_ATLASES else []


def _count(model: AtlasModel, labels: list[int]) -> int:
    return sum(not atlas.boxes.keys().isdisjoint(labels) for atlas in model.atlases)


def learn_sac(model: AtlasModel, labels: list[int], rehearsals: Iterable[Rehearsal]) -> dict[str, np.ndarray] | None:
    """The arrays of the model's "pericardium" stage; None if too few atlases can be followed."""
    classes, lessons = sac_classes(model.classes, labels), []
    for lesson in itertools.islice(filter(None, (_lesson(one, classes) for one in rehearsals)), MOST_ATLASES):
        lessons.append(lesson)
        progress.report("Rehearsing", 0.55 * len(lessons) / min(_count(model, labels), MOST_ATLASES))
    if len(lessons) < FEWEST_ATLASES:
        return None
    rows, targets = np.vstack([one.rows for one in lessons]), np.hstack([one.targets for one in lessons])
    forest = Forest.fit(rows, targets, trees=16, depth=16, smallest_leaf=8)
    with progress.part(None, 0.6, 0.9):
        network = _trained([view for one in lessons for view in one.views], STEPS_PER_ATLAS * len(lessons))
    detector = Detector(forest, network)
    progress.report("Calibrating", 0.9)
    with progress.reporting(None):
        margin = unbiased_margin((one.scan, detector.by_network(one.scan, one.prior), one.truth) for one in lessons)
    return {**replace(detector, margin_mm=margin).arrays(), "labels": np.array(labels)}


def _lesson(rehearsal: Rehearsal, classes: list[int]) -> _Lesson | None:
    grid = rehearsal.ballots.grid
    sac = filled(Image(np.isin(rehearsal.truth.cpu().numpy(), classes), grid)).array
    if not sac.any() or not (prior := fuse_distances(rehearsal.ballots, classes)):
        return None
    random = np.random.default_rng(rehearsal.index)
    scan = working_scan(rehearsal.image.upright(), prior.surface, float(grid.spacing.min()))
    truth = Surface.traced(Volume(0.5 - blurred(torch.from_numpy(sac).float()[None], 0.6), grid), prior.surface.centre)
    in_view = scan.grid.contains(truth.moved(np.ones(RAYS)).points)
    if in_view.mean() < 0.25:
        return None

    def offsets(frame: Surface) -> np.ndarray:
        return np.where(in_view, (truth.radii - frame.radii) / frame.slant, np.nan)

    misses = STEP_MM * FOREST_STEPS - offsets(prior.surface)[in_view, None]
    targets = np.exp(-0.5 * np.square(misses / FOREST_PEAK_MM)).ravel()
    odds = 1 + 2 * targets  # the boundary is rare among the candidates
    chosen = random.choice(len(targets), FOREST_EXAMPLES, replace=False, p=odds / odds.sum())
    rows = forest_features(scan, prior)[in_view].reshape(len(targets), -1)[chosen]
    frames = _frames(truth, prior.surface, random)
    views = [(profiles(scan, frame, VIEW_REACH), offsets(frame)) for frame in frames]
    return _Lesson(scan, prior, truth, rows, targets[chosen], views)


def _frames(truth: Surface, fused: Surface, random: np.random.Generator) -> Iterator[Surface]:
    """Surfaces that are as wrong as those of the passes: most of the bumps are low, and a few are high."""
    error = smoothed(fused.radii, 1.0) - truth.radii
    for share, size in FRAMES:
        waves = smoothed(smoothed(random.standard_normal(RAYS), 2.0), 2.0)
        bumps = np.sinh(waves / waves.std()).clip(-6, 6)
        yield Surface(truth.centre, smoothed(truth.radii, 1.0) + share * error + size * bumps)


def _trained(views: list[View], steps: int) -> RayNetwork:
    candidates = torch.from_numpy(OFFSETS).float()
    with torch.random.fork_rng():
        torch.manual_seed(0)
        network = RayNetwork()

    def batch_loss(random: np.random.Generator) -> Tensor:
        patches = [patch(views[index], random) for index in random.integers(len(views), size=PATCHES)]
        seen, along, offsets = map(torch.stack, zip(*patches))
        misses = (candidates - offsets[..., None]) / NETWORK_PEAK_MM
        wanted = (-0.5 * misses.square()).clamp(min=-30).softmax(2).nan_to_num()
        with torch.autocast("cpu", torch.bfloat16, quick_type(seen.device) == torch.bfloat16):
            logits = network(seen, along)
        return -(wanted * logits.float().log_softmax(2)).sum(2).mean()

    train(network, batch_loss, Schedule(steps, LEARNING_RATE, WEIGHT_DECAY), method=Muon)
    return network
