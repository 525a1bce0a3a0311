import numpy as np
import slicer

from anatomykit import register
from anatomykit.atlas.phantom import make_phantom

FLIP = np.array([-1, -1, 1])


def test_slicer_reads_the_transform_of_a_registration(tmp_path):
    moving, fixed = make_phantom(1, spacing=9)[0], make_phantom(0, spacing=9)[0]
    found = register(moving, fixed, tmp_path)
    node = slicer.util.loadTransform(str(tmp_path / "transform.h5"))
    points = fixed.grid.to_world([[5, 9, 12], [15, 14, 25]])
    theirs = [node.GetTransformFromParent().TransformPoint(point * FLIP) for point in points]
    assert np.allclose(theirs * FLIP, found.transform_points(points), atol=0.5)
