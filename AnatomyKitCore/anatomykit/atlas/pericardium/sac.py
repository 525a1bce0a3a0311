"""The two structures of a result, and telling which of a user's structures is the sac."""

import re
from collections.abc import Sequence

import numpy as np

from anatomykit.errors import InputError
from anatomykit.image import Image, Segmentation, Structure
from anatomykit.image.grid import EVERYWHERE, bounding_box, enclosing
from anatomykit.image.matching import has_default_name

_TERMS = "Segmentation category and type - DICOM master list~{}~{}~^^~Anatomic codes - DICOM master list~{}~^^"
_PERICARDIUM = "SCT^76848001^Pericardium"
SAC = Structure(
    1, "pericardium", (0.35, 0.7, 1.0), _TERMS.format("SCT^123037004^Anatomical Structure", _PERICARDIUM, "^^")
)
FAT = Structure(
    2, "epicardial fat", (1.0, 0.82, 0.2), _TERMS.format("SCT^85756007^Tissue", "SCT^55603005^Fat", _PERICARDIUM)
)
# In order of preference: radiotherapy's heart contour follows the pericardium.
SAC_NAMES = (r"peri[ck]ard(ium|io|e)?|pericardial (sac|cavity)|sac", r"(whole )?heart")
FAT_NAME = r"epicardial (fat|adipose tissue)|eat"


def sac_candidates(structures: Sequence[Structure]) -> list[Structure]:
    """Those named or coded as the pericardium, else as the heart, else a lone structure that has no name."""
    coded = [s for s in structures if _PERICARDIUM in s.terminology.split("~")[2:3]]
    named = ([s for s in structures if re.fullmatch(pattern, _plain(s.name))] for pattern in SAC_NAMES)
    unnamed = [s for s in structures if has_default_name(s) or s.name == Structure.numbered(s.label).name]
    return next(filter(None, (coded, *named)), unnamed if len(structures) == 1 else [])


def sac_labels(structures: Sequence[Structure], source: str, wanted: Sequence[str] = ()) -> list[int]:
    """The labels that make up the sac: those `wanted`, by name or value, or else the one that its name tells.

    Epicardial fat is part of it, as a label map cannot give one voxel both labels.
    """
    choices = ", ".join(f"'{s.name}'" for s in structures) or "nothing"
    remedy = f"name the sac 'pericardium', or choose its structure (there is {choices})"
    found = [] if wanted else sac_candidates(structures)
    if not wanted and len(found) != 1:
        raise InputError(source, "it is not clear which structure is the pericardium", remedy)
    for name in wanted:
        if not (own := [s for s in structures if _plain(name) in (_plain(s.name), str(s.label))]):
            raise InputError(source, f"it has no structure '{name}'", remedy)
        found += own
    return sorted({s.label for s in structures if s in found or re.fullmatch(FAT_NAME, _plain(s.name))})


def drawn_labels(structures: Sequence[Structure], source: str, wanted: Sequence[str] = ()) -> list[int]:
    """The same for labels that were given as a sac: a lone structure is it, whatever its name."""
    return [structures[0].label] if len(structures) == 1 and not wanted else sac_labels(structures, source, wanted)


def drawn_sac(labels: Segmentation, image: Image, wanted: Sequence[str] = ()) -> Image:
    """The sac as a mask on the part of the image's grid that it occupies. An outline is filled."""
    values = [value for value in drawn_labels(labels.structures, labels.source, wanted) if value in labels.places]
    if not (box := enclosing([labels.places[value][1] for value in values])):
        raise InputError(labels.source, "the pericardium is empty", "draw it, filled, on every slice")
    own = Image(np.any([labels.mask(value, box) for value in values], 0), labels.grid.crop(box), labels.source)
    return placed_on(own, image)


def placed_on(mask: Image, image: Image) -> Image:
    """A mask of any grid on the part of the image's grid that it covers. An outline is filled."""
    mask = mask.crop(bounding_box(mask.array) or EVERYWHERE)
    grid = image.grid.crop(image.grid.box_around(mask.grid.corners))
    if not grid.size or not (mask := mask.nearest_on(grid)).array.any():
        raise InputError(mask.source, f"its pericardium lies outside {image.source}", "give the scan it was drawn on")
    return filled(mask)


def filled(mask: Image) -> Image:
    """A mask that is hollow, with its slices filled. Holes in a solid one are meant, and stay."""
    middle = mask.array[tuple(slice(n // 3, n - n // 3) for n in mask.grid.shape)]
    if middle.mean() > 0.5:
        return mask
    from scipy import ndimage

    upright = mask.upright()
    planes = np.array([ndimage.binary_fill_holes(plane) for plane in upright.array])
    return Image(Image(planes, upright.grid).oriented_like(mask.grid).array, mask.grid, mask.source)


def _plain(name: str) -> str:
    return " ".join(name.casefold().replace("_", " ").split())
