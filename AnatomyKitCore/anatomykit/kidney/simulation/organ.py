"""One kidney's uptake at adult size: cortex around a collecting system, normal variants, and defects."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

DEFECT_KINDS = ("wedge", "polar", "diffuse")
AREA_SHARE = {"wedge": (0.03, 0.15), "polar": (0.08, 0.25), "diffuse": (0.15, 0.35)}
LOSS = {"wedge": (0.35, 1.0), "polar": (0.3, 0.95), "diffuse": (0.25, 0.55)}
EDGE_MM = {"wedge": 1.5, "polar": 3.0, "diffuse": 5.0}


@dataclass(frozen=True)
class Defect:
    """`area_share` is of the kidney's outline; `loss` is the share of uptake that is gone within it."""

    kind: str
    area_share: float
    loss: float
    mask: np.ndarray


class Organ:
    """A left kidney seen from behind. `along` runs from -1 at the upper pole to 1, `across` towards the hilum."""

    def __init__(self, shape: np.ndarray, rng: np.random.Generator, beside_spleen: bool) -> None:
        self.rng = rng
        self.points = np.moveaxis(np.indices(shape.shape, np.float32), 0, -1)
        shape = self._warped(shape)
        self.inside = shape > 0.5
        self.centre = self.points[self.inside].mean(0)
        axis = np.linalg.eigh(np.cov(self.points[self.inside].T) + np.diag([60, 0]))[1][:, 1]
        axis *= np.sign(axis[0])
        along, across = (self.points - self.centre) @ axis, (self.points - self.centre) @ [-axis[1], axis[0]]
        self.length = float(np.ptp(along[self.inside]))
        self.along, self.across = 2 * along / self.length, 2 * across / np.ptp(across[self.inside])
        self.bearing = np.arctan2(self.along, -self.across)  # 0 is lateral, and -pi/2 the upper pole
        self.depth = ndimage.distance_transform_edt(self.inside)
        self.thickness = ndimage.gaussian_filter(shape, 2.0) * self.inside
        self.healthy = self._cortex() * self._variants(beside_spleen)
        self.uptake = self.healthy
        self.defects: list[Defect] = []

    def add_defect(self, kind: str) -> None:
        """Add one at a random place that is clear of the others, if there is such a place."""
        share, loss = self.rng.uniform(*AREA_SHARE[kind]), self.rng.uniform(*LOSS[kind])
        for _ in range(10):
            distance = self._distance_from_defect(kind)
            reach = np.quantile(distance[self.inside], share)
            if not any((distance[other.mask] < reach + 12).any() for other in self.defects):
                self.uptake = self.uptake * (1 - loss / 2 * (1 - np.tanh((distance - reach) / EDGE_MM[kind])))
                self.defects.append(Defect(kind, share, loss, self.inside & (distance <= reach)))
                return

    def _distance_from_defect(self, kind: str) -> np.ndarray:
        """Millimetres, up to a constant: the defect is what lies below some level of this map."""
        rng = self.rng
        if kind == "polar":
            pole = rng.choice([1, -1], p=[0.6, 0.4])
            return (pole * self.along + rng.uniform(-0.3, 0.3) * self.across) * self.length / 2 + self._noise(14, 1.5)
        rim = self.inside & (self.depth < 1.5)
        base = self.points[rim][np.abs(self.bearing[rim] - rng.uniform(-2.0, 2.0)).argmin()]
        inward = (self.centre - base) / np.linalg.norm(self.centre - base)
        if kind == "diffuse":
            return np.linalg.norm(self.points - base - rng.uniform(0, 18) * inward, axis=-1) + self._noise(14, 3)
        sideways = np.abs((self.points - base) @ [-inward[1], inward[0]])
        opening = rng.uniform(0.35, 0.8)
        return (self.points - base) @ inward * np.sin(opening) + sideways * np.cos(opening) + self._noise(14, 0.7)

    def _noise(self, grain_mm: float, size: float) -> np.ndarray:
        """A smooth random field whose standard deviation is about `size`."""
        rows, columns = (
            np.exp(-np.square((np.arange(n)[:, None] - np.arange(0, n + grain_mm, grain_mm)) / grain_mm))
            for n in self.points.shape[:2]
        )
        return rows @ self.rng.normal(0, size / 1.25, (rows.shape[1], columns.shape[1])) @ columns.T

    def _warped(self, shape: np.ndarray) -> np.ndarray:
        shifts = [self._noise(45, 1.3) for _ in range(2)]
        return ndimage.map_coordinates(shape, np.moveaxis(self.points, -1, 0) + shifts, order=1)

    def _cortex(self) -> np.ndarray:
        """Millimetres of working tissue along each ray."""
        rng = self.rng
        core = np.maximum(self.thickness - rng.uniform(16, 28), 0) * np.clip((self.depth - 5) / 10, 0, 1)
        pyramids = np.clip(1 + self._noise(11, 0.15), 0.3, 1.5)
        pelvis = np.exp(
            -np.square((self.along - rng.normal(0, 0.08)) / rng.uniform(0.2, 0.45))
            - np.square((self.across - rng.uniform(0.4, 0.8)) / rng.uniform(0.4, 0.7))
        )
        return (self.thickness - rng.uniform(0.1, 0.7) * core * pyramids) * (1 - 0.55 * rng.random() ** 2 * pelvis)

    def _variants(self, beside_spleen: bool) -> np.ndarray:
        rng = self.rng
        factor = 1 + self._noise(25, 0.03)
        for pole in (1, -1):  # fainter poles
            factor *= 1 - rng.uniform(0, 0.18) * np.clip(pole * self.along, 0, 1) ** 2
        if rng.random() < 0.25:  # fetal lobulation: shallow grooves between the lobes
            grooves = np.cos(rng.uniform(3.5, 5) * self.bearing + rng.uniform(0, np.pi)) ** 16
            factor *= 1 - rng.uniform(0.2, 0.5) * grooves * np.exp(-self.depth / 5)
        if beside_spleen and rng.random() < 0.4:  # its impression flattens the upper outer border
            factor *= 1 - rng.uniform(0.15, 0.4) * np.exp(-np.square((self.bearing + 0.75) / 0.45) - self.depth / 9)
        return factor
