"""The choices that a user has when segmenting."""

from dataclasses import dataclass

from anatomykit.errors import InputError
from anatomykit.registration import METHODS as REGISTRATIONS

FUSIONS = {
    "patch": "Patch search and joint weights where the atlases disagree",
    "local": "Votes weighted by how alike the scans are around each voxel",
    "global": "Votes weighted by how alike the scans are overall",
    "majority": "One vote per atlas",
    "selection": "A majority of the half that registered best",
    "best": "The single atlas that registered best",
    "staple": "Votes weighted by each atlas's estimated reliability (STAPLE)",
}


@dataclass(frozen=True)
class Settings:
    """`atlas_count` is how many of the most similar atlases are fused; None follows the region's size."""

    fusion: str = "patch"
    registration: str = "dense"
    atlas_count: int | None = None

    def __post_init__(self) -> None:
        for kind, name, known in (("fusion", self.fusion, FUSIONS), ("registration", self.registration, REGISTRATIONS)):
            if name not in known:
                raise InputError(f"{kind} '{name}'", "there is no such method", f"choose one of {', '.join(known)}")
        if self.atlas_count is not None and self.atlas_count < 1:
            raise InputError(f"atlas count {self.atlas_count}", "nothing would be fused", "choose 1 or more")


DEFAULTS = Settings()
__all__ = ["DEFAULTS", "FUSIONS", "REGISTRATIONS", "Settings"]
