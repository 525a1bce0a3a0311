"""Dense registration of descriptor pyramids: a discrete search, then continuous refinement from coarse to fine."""

from dataclasses import dataclass

from anatomykit.image.volume import Volume
from anatomykit.registration.descriptors import Pyramid
from anatomykit.registration.fields import compose, no_displacement, unfold, warp
from anatomykit.registration.refine import Refiner
from anatomykit.registration.search import search


@dataclass(frozen=True)
class Schedule:
    """The search's radius in voxels of the coarsest level, and the refinement's steps per level, coarsest first."""

    radius: int
    iterations: tuple[int, ...]


SMOOTHNESS = (1.0, 0.4)
WIDE = Schedule(4, (10, 6, 4, 4))  # from an affine
NARROW = Schedule(0, (4, 4, 4, 4))  # from a field that is nearly right


class DenseRegistration:
    """Registers any number of moving pyramids to one fixed one."""

    def __init__(self, fixed: Pyramid) -> None:
        self.levels = [Refiner(level, SMOOTHNESS[n > 0]) for n, level in enumerate(fixed)]

    def __call__(self, moving: Pyramid, schedule: Schedule, start: Volume | None = None) -> Volume:
        coarsest = self.levels[-1]
        field = start or no_displacement(coarsest.nodes, coarsest.points.device)
        if schedule.radius:
            found = search(coarsest.fixed, warp(moving[-1], field, coarsest.fixed.grid).data, schedule.radius)
            field = compose(found.on(field.grid), field)
        for refine, level, count in zip(reversed(self.levels), reversed(moving), schedule.iterations):
            field = refine(level, field, count) if count else field
        return unfold(field)
