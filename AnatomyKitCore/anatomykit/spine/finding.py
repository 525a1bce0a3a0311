"""Finding the line of the spine in a whole scan."""

import numpy as np
import torch
from scipy import ndimage

from anatomykit.image import Grid
from anatomykit.image.volume import Volume, depth_inside, points_of
from anatomykit.spine.networks import FINDER_MM, Finder, channels, second_mirrored

THRESHOLD = 0.12
STEP_COST = 0.03
REACH = 2  # voxels sideways from one slice to the next


@torch.inference_mode()
def find_line(finder: Finder, scan: Volume) -> np.ndarray:
    """Points (n, 3) through the vertebral bodies from the head down; none if there is no spine."""
    grid = Grid.covering(scan.grid.corners, FINDER_MM, multiple=8)
    in_view = depth_inside(scan.grid, points_of(grid, scan.data.device)) > 0
    pair = second_mirrored(channels(scan.on(grid).data, in_view[None]).expand(2, -1, -1, -1, -1))
    logits = finder(pair.contiguous(memory_format=torch.channels_last_3d))
    heat = second_mirrored(logits).sigmoid().mean(0).cpu().numpy()
    ridge = [_refined(heat, index) for index in _best_path(heat) if heat[index] > THRESHOLD]
    return grid.resized(heat.shape).to_world(np.reshape(ridge, (-1, 3)))


def _best_path(heat: np.ndarray) -> list[tuple[int, ...]]:
    """The stretch of one voxel a slice that gathers most heat, from its upper end. It may cross faint parts."""
    costs = STEP_COST * np.square(np.indices((2 * REACH + 1,) * 2) - REACH).sum(0)
    totals = heat - THRESHOLD
    for k in range(1, len(heat)):
        totals[k] += ndimage.grey_dilation(totals[k - 1], structure=-costs, mode="constant").clip(min=0)
    k, j, i = map(int, np.unravel_index(totals.argmax(), totals.shape))
    path: list[tuple[int, ...]] = [(k, j, i)]
    while k > 0:
        k -= 1
        before = np.pad(totals[k], REACH)[j : j + len(costs), i : i + len(costs)] - costs
        if before.max() <= 0:
            break
        row, column = divmod(int(before.argmax()), len(costs))
        j, i = j + row - REACH, i + column - REACH
        path.append((k, j, i))
    return path


def _refined(heat: np.ndarray, index: tuple[int, ...]) -> list[float]:
    k, j, i = index
    row, column = ndimage.center_of_mass(np.square(np.pad(heat[k], 2)[j : j + 5, i : i + 5]))
    return [k, j + row - 2, i + column - 2]
