"""A simulated child: two kidneys placed in a body, and imaged from behind and from the front."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy import ndimage

from anatomykit.image import Image
from anatomykit.image.planar import Projection, flat_grid
from anatomykit.kidney.marks import Marks, union
from anatomykit.kidney.scan import Scan, read_scan
from anatomykit.kidney.simulation.body import background, ellipsoid
from anatomykit.kidney.simulation.camera import TRAINING_CAMERAS, Camera, Cameras, transmitted
from anatomykit.kidney.simulation.organ import DEFECT_KINDS, Defect, Organ

Condition = Literal["healthy", "scarred", "small", "single", "low", "horseshoe"]
PREVALENCE: dict[Condition, float] = {"healthy": 0.33, "scarred": 0.5, "small": 0.07, "single": 0.05, "low": 0.05}
OUTWARD = {"left": -1, "right": 1}


@dataclass(frozen=True)
class Patient:
    """Both views as a camera shows them, and the truth on the posterior view's pixels."""

    condition: Condition
    camera: Camera
    posterior: np.ndarray
    anterior: np.ndarray
    kidneys: dict[str, np.ndarray]
    defects: dict[str, list[Defect]]
    left_percent: float

    def scan(self, both_views: bool = True) -> Scan:
        return read_scan(self.frames()[: 1 + both_views])

    def frames(self) -> list[Projection]:
        grid = flat_grid(self.posterior.shape, self.camera.pixel_mm, self.camera.pixel_mm)
        views = {"posterior": self.posterior, "anterior": self.anterior}
        return [Projection(Image(pixels[None], grid), view, True, True) for view, pixels in views.items()]

    def marks(self) -> Marks:
        defects = [defect.mask for defects in self.defects.values() for defect in defects]
        return Marks(self.kidneys, union(defects, self.posterior.shape))


@dataclass(frozen=True)
class _Placement:
    """The centre and length are in units of a normal kidney's length; `function` is before any defect."""

    centre: tuple[float, float]
    length: float
    tilt: float
    depth_mm: float
    function: float


def cohort(shapes: Sequence[np.ndarray], count: int, seed: int, cameras: Cameras) -> Iterator[Patient]:
    for number in range(count):
        rng = np.random.default_rng([seed, number])
        yield simulate(shapes, list(PREVALENCE)[rng.choice(len(PREVALENCE), p=list(PREVALENCE.values()))], rng, cameras)


def simulate(
    shapes: Sequence[np.ndarray], condition: Condition, rng: np.random.Generator, cameras: Cameras = TRAINING_CAMERAS
) -> Patient:
    """A child whose kidneys are 50 to 100 mm long, inside two of `shapes`."""
    camera, length_mm = cameras.draw(rng), rng.uniform(50, 100)
    body_mm = 45 + 1.25 * length_mm
    points = (camera.points_mm() - rng.normal([-0.2 * length_mm, 0], [15, 10])[:, None, None]) / length_mm
    affected = str(rng.choice(list(OUTWARD)))
    views = np.zeros((2, camera.matrix, camera.matrix), np.float32)
    kidneys, defects, function = {}, {}, {"left": 0.0}
    for side, place in _placements(condition, affected, 0.33 * body_mm, rng).items():
        organ = Organ(shapes[int(rng.integers(len(shapes)))], rng, beside_spleen=side == "left")
        if rng.random() < (0 if condition == "healthy" else 1 if (condition, side) == ("scarred", affected) else 0.3):
            for _ in range(rng.choice([1, 2, 3], p=[0.6, 0.3, 0.1])):
                organ.add_defect(str(rng.choice(DEFECT_KINDS, p=[0.5, 0.3, 0.2])))
        function[side] = place.function * float(organ.uptake.sum() / organ.healthy.sum())
        where = _organ_coordinates(points, place, organ, OUTWARD[side], rng.uniform(0.9, 1.08))
        blur = 0.3 * camera.pixel_mm * organ.length / length_mm / place.length  # stands for a pixel's extent
        uptake = ndimage.map_coordinates(ndimage.gaussian_filter(organ.uptake, blur), where, order=1)
        depth = place.depth_mm + rng.uniform(0, 0.25) * (points[0] - place.centre[0]) * length_mm
        views += function[side] * uptake / uptake.sum() * np.stack([transmitted(depth), transmitted(body_mm - depth)])
        kidneys[side] = _resampled(organ.inside, where)
        defects[side] = [replace(d, mask=_resampled(d.mask, where) & kidneys[side]) for d in organ.defects]
    brightness = max(np.quantile(views[0][mask], 0.8) for mask in kidneys.values())
    if condition == "horseshoe":
        isthmus = ellipsoid(points, (0.42, 0), (rng.uniform(0.12, 0.2), 0.4))
        views = np.maximum(views, brightness * rng.uniform(0.35, 0.8) * isthmus)
    exposure = camera.counts / views[0].sum()
    views += brightness * np.stack(background(points, rng, poor_function=condition != "healthy" and rng.random() < 0.2))
    posterior, anterior = (camera.expose(exposure * view, rng, bool(n)) for n, view in enumerate(views))
    left_percent = 100 * function["left"] / sum(function.values())
    return Patient(condition, camera, posterior, anterior[:, ::-1], kidneys, defects, left_percent)


def _placements(condition: Condition, affected: str, depth: float, rng: np.random.Generator) -> dict[str, _Placement]:
    imbalance, spacing = np.clip(rng.normal(0, 0.018), -0.045, 0.045), rng.uniform(0.43, 0.6)
    places = {
        side: _Placement(
            (rng.normal(0.04 * outward, 0.06), outward * spacing),
            rng.normal(1, 0.03) - outward * imbalance,
            rng.normal(-0.05, 0.1),
            depth * rng.normal(1, 0.06),
            0.5 - outward * imbalance,
        )
        for side, outward in OUTWARD.items()
    }
    place = places[affected]
    if condition == "single":
        del places[affected]
    elif condition == "small":
        size = rng.uniform(0.5, 0.75)
        places[affected] = replace(place, length=size, function=0.5 * size**2 * rng.uniform(0.35, 0.95))
    elif condition == "low":
        centre = (rng.uniform(0.75, 1.15), OUTWARD[affected] * rng.uniform(0.1, 0.4))
        size = rng.uniform(0.8, 0.95)
        places[affected] = _Placement(centre, size, rng.normal(-0.2, 0.25), depth * rng.uniform(1.4, 2), 0.5 * size**2)
    elif condition == "horseshoe":
        for side, outward in OUTWARD.items():
            places[side] = replace(places[side], centre=(0.1, 0.43 * outward), tilt=rng.uniform(-0.7, -0.4))
    return places


def _organ_coordinates(points: np.ndarray, place: _Placement, organ: Organ, outward: int, width: float) -> np.ndarray:
    down, inward = points[0] - place.centre[0], -outward * (points[1] - place.centre[1])
    cos, sin = np.cos(place.tilt), np.sin(place.tilt)
    turned = np.stack([cos * down - sin * inward, (sin * down + cos * inward) / width])
    return turned * (organ.length / place.length) + organ.centre[:, None, None]


def _resampled(mask: np.ndarray, where: np.ndarray) -> np.ndarray:
    return ndimage.map_coordinates(mask.astype(np.float32), where, order=1) > 0.5
