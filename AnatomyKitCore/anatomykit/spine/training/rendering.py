"""CT-like images from label maps, with random densities and textures."""

import re

import numpy as np
import torch
from torch import Tensor

from anatomykit.image import Grid, Image, Structure
from anatomykit.image.volume import Volume, blurred, local_maximum
from anatomykit.spine.levels import level_named

BONE = "vertebra|^[ctl][0-9]+$|sacrum|^rib|hip|femur|humerus|scapula|clavicula|sternum|skull"
# The first pattern that fits a structure's name gives its Hounsfield units: the range, and what contrast agent adds.
TISSUES = (
    ("lung|trachea", -900, -650, 0),
    ("aorta|artery|trunk|heart|atri", 35, 50, 350),
    ("vein|vena|kidney", 30, 45, 170),
    ("liver|spleen|pancreas|thyroid", 35, 65, 80),
    ("bowel|colon|stomach|duodenum", -20, 50, 60),
    ("cartilage", 70, 200, 0),
    ("", 20, 60, 10),
)


def texture(grid: Grid, size_mm: float, random: np.random.Generator) -> Tensor:
    """Smooth noise with a spread of about 1."""
    coarse = grid.coarsened(size_mm)
    return (
        Volume(torch.from_numpy(random.standard_normal((1, *coarse.shape), np.float32)), coarse).on(grid).data[0] * 1.7
    )


def paint_bones(scan: Tensor, bones: Tensor, grid: Grid, random: np.random.Generator) -> Tensor:
    """Bones, each with a value of its own, drawn into `scan`: marrow in a shell, denser where they are thin."""
    inside = bones > 0
    joints = inside & (local_maximum(bones) > bones)
    solid = (inside & ~joints).float()
    rim = (1 - blurred(solid, random.uniform(0.8, 1.5) / grid.spacing)).mul_(3).clamp_(0, 1)
    thin = (0.85 - blurred(inside.float(), 4 / grid.spacing)).mul_(2.5).clamp_(0, 1)
    broad, fine = texture(grid, 18, random), texture(grid, 4, random)
    marrow = random.uniform(40, 280)
    shell = (random.uniform(60, 330) + random.uniform(80, 450) * thin) * (1 + 0.25 * broad + 0.12 * fine).clamp_(
        min=0.1
    )
    density = (
        marrow + 0.12 * marrow * broad + random.uniform(8, 35) * fine + random.uniform(0, 150) * thin + rim * shell
    )
    if random.random() < 0.3:  # sclerosis, or lytic lesions
        density += (texture(grid, 12, random) - 1.3).clamp_(0, 0.5) * random.uniform(-300, 1200)
    density = torch.where(joints, density * random.uniform(0.4, 1), density)
    return torch.lerp(scan, density, blurred(inside.float(), 0.45))


def paint_discs(scan: Tensor, vertebrae: Tensor, grid: Grid, random: np.random.Generator) -> Tensor:
    """Discs and ligaments fill the gaps between vertebrae; some discs hold gas or calcium."""
    between = (blurred(vertebrae.float(), np.array([6, 2, 2]) / grid.spacing) - 0.3).mul_(8).clamp_(0, 1)
    wear = (texture(grid, 12, random) - 1.2).clamp_(0, 0.6) * random.choice([0, 0, -900, 700])
    return torch.lerp(scan, wear + random.uniform(45, 115), between)


def render_body(labels: Image, structures: tuple[Structure, ...], random: np.random.Generator) -> Image:
    """From a map of bones and organs with TotalSegmentator's names. What lies between them becomes fat and muscle."""
    grid, values = labels.grid, torch.from_numpy(labels.array.astype(np.int32))
    table = torch.zeros(3, max(each.label for each in structures) + 1)
    contrast = random.random() * (random.random() < 0.7)
    for structure in structures:
        name = structure.name.lower()
        _, low, high, gain = next(tissue for tissue in TISSUES if re.search(tissue[0], name))
        table[0, structure.label] = random.uniform(low, high) + gain * contrast * random.uniform(0.7, 1)
        table[1, structure.label] = structure.label * bool(re.search(BONE, name))
        table[2, structure.label] = bool(re.search("bowel|colon|stomach", name))
    organs, bones, hollow = (row[values] for row in table)
    labelled, patches = values > 0, texture(grid, 10, random)
    near = blurred(labelled.float(), 9 / grid.spacing)
    between = (patches * 0.6 + near * 3 - random.uniform(1, 2.4)).mul_(3).clamp_(0, 1) * 140 - random.uniform(80, 115)
    between[near < random.uniform(0.005, 0.06)] = -1000
    scan = torch.where(labelled, organs + 10 * patches - 900 * hollow * (patches > 0.6), between)
    scan = paint_discs(blurred(scan, 0.6), _vertebrae(values, structures), grid, random)
    return Image(paint_bones(scan, bones.int(), grid, random).numpy(), grid, labels.source)


def _vertebrae(values: Tensor, structures: tuple[Structure, ...]) -> Tensor:
    wanted = [each.label for each in structures if level_named(each.name)]
    return torch.isin(values, torch.tensor(wanted, dtype=values.dtype))
