"""The choices that a user has when segmenting."""

from dataclasses import dataclass

from anatomykit.errors import InputError, check_choice
from anatomykit.registration import METHODS

DEFAULT_STEPS = 2400
FEWEST_TO_LEARN = 4

REGISTRATIONS = {
    "auto": "Dense or mixed, whichever did better on the model's atlases; dense if it is not trained",
    **METHODS,
    "mixed": "Dense for every other atlas, and features for the rest",
    "ranked": "An affine and a spline per organ, from the keypoints that matched best near it",
    "boundary": "An affine and a spline per organ, from the keypoints nearest its boundary",
}
FUSIONS = {
    "patch": "Patch search and joint weights where the atlases disagree",
    "local": "Votes weighted by how alike the scans are around each voxel",
    "global": "Votes weighted by how alike the scans are overall",
    "majority": "One vote per atlas",
    "selection": "A majority of the half that registered best",
    "best": "The single atlas that registered best",
    "staple": "Votes weighted by each atlas's estimated reliability (STAPLE)",
    "shape": "One atlas's shape, bent onto the robust average of all their landmarks",
}
REFINEMENTS = {
    "auto": "Whichever did best on the model's held-out atlases",
    "network": "A convolutional network corrects the fused labels",
    "forest": "A random forest corrects them, knowing the fused shape",
    "none": "The fused labels stand",
}
FINISHES = {
    "auto": "Whichever did best on the model's held-out atlases",
    "mend": "Stray pieces and holes are mended",
    "cut": "A graph cut draws the borders to the image's edges",
    "both": "The cut, then the mending",
    "none": "Neither",
}
CHOICES = {"registration": REGISTRATIONS, "fusion": FUSIONS, "refinement": REFINEMENTS, "finish": FINISHES}


@dataclass(frozen=True)
class Settings:
    """`atlas_count` is how many of the most similar atlases are fused; None follows the region's size."""

    fusion: str = "patch"
    registration: str = "auto"
    atlas_count: int | None = None
    refinement: str = "auto"
    finish: str = "auto"

    def __post_init__(self) -> None:
        for kind, known in CHOICES.items():
            check_choice(kind, getattr(self, kind), known)
        if self.atlas_count is not None and self.atlas_count < 1:
            raise InputError(f"atlas count {self.atlas_count}", "nothing would be fused", "choose 1 or more")


DEFAULTS = Settings()
