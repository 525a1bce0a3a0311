"""Registering one scan to another."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from anatomykit import progress
from anatomykit.device import choose_device
from anatomykit.errors import check_choice
from anatomykit.image import ImageSource, SegmentationSource, as_image, as_segmentation
from anatomykit.image.files import PathLike
from anatomykit.image.grid import apply_affine
from anatomykit.image.intensity import Window, on_grid
from anatomykit.image.volume import Volume, points_of, transformed
from anatomykit.registration import METHODS
from anatomykit.registration.dense import WIDE, DenseRegistration
from anatomykit.registration.descriptors import LOWEST_LIKENESS, halved, likeness
from anatomykit.registration.fields import destinations, jacobian_determinant, warp
from anatomykit.registration.keypoints import check_extent, find_keypoints, keypoint_spacing
from anatomykit.registration.locate import locate, match_keypoints
from anatomykit.registration.scales import Scales
from anatomykit.registration.sparse import field_from_matches
from anatomykit.results.folder import check_destination

BODY_INTENSITY = 0.1
FAILURE = "The registration failed, so do not trust it. Check that both scans show the same body part."


@dataclass(frozen=True)
class Registration:
    """`field` takes each point of the fixed scan to the moving scan; `summary` is the content of `result.json`."""

    field: Volume
    summary: dict[str, Any]

    def transform_points(self, points: np.ndarray) -> np.ndarray:
        """From the fixed scan's LPS millimetres (n, 3) to the moving scan's."""
        return points + self.field.at_points(points)


def register(
    moving: ImageSource,
    fixed: ImageSource,
    output: PathLike | None = None,
    *,
    labels: SegmentationSource | None = None,
    method: str = "dense",
    device: str | None = None,
) -> Registration:
    """Register two scans. `output` gets the transform, the moved scan and its moved `labels`, and a report."""
    check_choice("method", method, METHODS)
    if output is not None:
        check_destination(output)
    moving, fixed = as_image(moving), as_image(fixed)
    drawn = None if labels is None else as_segmentation(labels, scan=moving)
    where = choose_device(device)
    scales = Scales.choose(fixed.grid.size * fixed.grid.voxel_mm3, fixed.grid.voxel_mm3)
    spacing = keypoint_spacing(fixed.grid)
    for image in (fixed, moving):
        check_extent(image, spacing)
    ours, theirs = (
        Window.of(image).working_copy(image, min(scales.detail, spacing), where)
        for image in (fixed.upright(), moving.upright())
    )
    progress.report("Matching keypoints", 0.1)
    grid = scales.grid(fixed.grid.corners)
    target, reference = scales.describe(ours, grid), find_keypoints(ours, spacing)
    placement = match_keypoints(theirs, spacing, reference)
    affine = locate(theirs, placement, target[-1])
    placed = theirs.moved(affine)
    source = scales.describe(placed, grid)

    progress.report("Registering", 0.4)
    if method == "dense":
        field = DenseRegistration(target)(source, WIDE)
    elif method == "intensity":
        from anatomykit.registration.intensity_based import register_intensities

        field = register_intensities(ours, placed, grid)
    else:
        pairs = reference.points[placement.partners], apply_affine(affine, placement.points)
        field = field_from_matches(*pairs, spacing, halved(grid), where, spline=method == "features")
    fit = likeness(target[0].data, warp(source[0], field, grid).data)

    nodes = scales.grid(np.vstack([grid.corners - field.grid.spacing, grid.corners + field.grid.spacing]))
    whole = Volume(transformed(np.linalg.inv(affine), destinations(field, nodes)) - points_of(nodes, where), nodes)
    body = on_grid(ours, nodes).data[0, 1:, 1:, 1:] > BODY_INTENSITY
    summary = {
        "fit": round(fit, 3),
        "folded_voxels_percent": 100 * float((jacobian_determinant(whole)[body] <= 0).float().mean()),
        "keypoint_inliers": placement.inliers,
        "warnings": [FAILURE] if fit < LOWEST_LIKENESS else [],
        "settings": {"method": method},
    }
    result = Registration(Volume(whole.data.cpu(), nodes), summary)
    if output is not None:
        from anatomykit.registration.pair_files import write_registration

        progress.report("Writing the results", 0.8)
        write_registration(output, result.field, summary, moving, fixed, drawn)
    return result
