import numpy as np
import pytest
import slicer
import vtk
from vtk.util.numpy_support import vtk_to_numpy

from anatomykit import InputError
from anatomykit.image import Grid, Image, Segmentation, Structure, read_image, read_segmentation
from anatomykit_slicer import nodes, segments
from anatomykit_slicer.results import Result
from anatomykit_slicer.segmentations import SURFACE, drawingFromNode, labelsFromNode, volumesInMl
from anatomykit_slicer.surfaces import show3D
from anatomykit_slicer.volumes import addVolume, imageFromVolume
from anatomykit_slicer.worker.display import display
from anatomykit_slicer.worker.messages import finish
from host import user

SHAPE = (12, 16, 20)
OBLIQUE = np.array([[0, 1.2, 1.8, 500], [-1, 0, 0, -40], [0, 1.6 * 0.75 + 0.4, -1.35, 7], [0, 0, 0, 1]])
MIRROR_AND_STRETCH = np.array([[0, 2, 0, 10], [1, 0, 0, 20], [0, 0, 1, 30], [0, 0, 0, 1.0]])
KIDNEY = "Category~SCT^123037004^Anatomical Structure~SCT^64033007^Kidney~SCT^7771000^Left~Region~^^~^^"


@pytest.fixture
def volume():
    voxels = np.random.default_rng(0).integers(0, 999, SHAPE, np.int16)
    return addVolume(Image(voxels, Grid.from_ijk(SHAPE, OBLIQUE)), "scan")


def overlapping(grid):
    masks = np.zeros((3, *grid.shape), bool)
    masks[0, 2:9, 3:11, 4:13] = masks[1, 5:10, 8:14, 9:18] = True
    structures = [Structure(300, "<b>肝</b>", (1, 0, 0)), Structure(7, "kidney", (0, 1, 0), KIDNEY)]
    return Segmentation.from_masks(grid, [*structures, Structure(9, "absent", (0, 0, 1))], masks)


def add_result(volume, labels):
    prepared = finish(segments.prepareSegments(display(labels), segments.frameBeside(volume)))
    node = segments.newSegmentation(prepared)
    segments.addBeside(node, volume, "result")
    return node


def shift_as_a_warp(shift):
    """A grid transform that moves everything alike, so that the right answer is known."""
    field = vtk.vtkImageData()
    field.SetDimensions(2, 2, 2)
    field.SetOrigin(-2000, -2000, -2000)
    field.SetSpacing(4000, 4000, 4000)
    field.AllocateScalars(vtk.VTK_DOUBLE, 3)
    vtk_to_numpy(field.GetPointData().GetScalars())[:] = shift
    warp = slicer.vtkOrientedGridTransform()
    warp.SetDisplacementGridData(field)
    return warp


def test_a_volume_gives_the_image_that_its_file_gives(volume, tmp_path):
    slicer.util.saveNode(volume, str(tmp_path / "scan.nrrd"))
    image, saved = finish(imageFromVolume(volume)), read_image(tmp_path / "scan.nrrd")
    assert image.grid.matches(saved.grid) and np.array_equal(image.array, saved.array)
    assert not image.array.flags.writeable and slicer.util.arrayFromVolume(volume).flags.writeable


def test_a_linear_transform_counts_as_if_hardened(volume):
    user.put_under(MIRROR_AND_STRETCH, volume)
    seen = finish(imageFromVolume(volume))
    volume.HardenTransform()
    hardened = finish(imageFromVolume(volume))
    assert np.array_equal(seen.nearest_on(hardened.grid).array, hardened.array)
    assert not seen.grid.matches(Grid.from_ijk(SHAPE, OBLIQUE))


def test_a_warped_volume_is_resampled_where_it_is_seen(volume):
    still = finish(imageFromVolume(volume))
    shift = still.grid.affine[:3, :3] @ [2, -3, 5]
    user.put_under(shift_as_a_warp(shift * [-1, -1, 1]), volume)
    seen = finish(imageFromVolume(volume))
    assert np.allclose(seen.grid.corners, still.grid.corners + shift)
    assert np.abs(seen.array - still.array).max() <= 1
    assert np.array_equal(slicer.util.arrayFromVolume(volume), still.array)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: None, "none is selected"),
        (lambda: nodes.addNode("vtkMRMLScalarVolumeNode", "empty"), "empty: it has no voxels"),
        (lambda: nodes.addNode("vtkMRMLLabelMapVolumeNode", "labels"), "labels: this is not a scan"),
        (
            lambda: slicer.util.addVolumeFromArray(np.ones((2, 2, 2, 3)), None, "rgb", "vtkMRMLVectorVolumeNode"),
            "rgb: it has several values per voxel",
        ),
    ],
)
def test_what_is_no_scan_is_refused_by_name(make, message):
    with pytest.raises(InputError, match=message):
        finish(imageFromVolume(make()))


@pytest.mark.parametrize("transform", [None, MIRROR_AND_STRETCH])
def test_labels_survive_the_way_into_a_node_and_back(volume, transform):
    if transform is not None:
        user.put_under(transform, volume)
    grid = finish(imageFromVolume(volume)).grid
    labels = overlapping(grid)
    node = add_result(volume, labels)
    drawing = finish(drawingFromNode(node))
    back, volumes = drawing.on(grid), finish(volumesInMl(drawing))
    assert back.structures == labels.structures
    for label in (300, 7, 9):
        assert np.array_equal(back.mask(label), labels.mask(label))
        assert np.array_equal(user.mask_of(node, f"Segment_{label}", volume), labels.mask(label))
        assert volumes[f"Segment_{label}"] == pytest.approx(labels.volume_ml(label))


def test_the_library_reads_a_result_as_slicer_saves_it(volume, tmp_path):
    labels = overlapping(finish(imageFromVolume(volume)).grid)
    slicer.util.saveNode(add_result(volume, labels), str(tmp_path / "result.seg.nrrd"))
    saved = read_segmentation(tmp_path / "result.seg.nrrd").on(labels.grid)
    assert saved.structures[1].terminology == KIDNEY
    for ours, theirs in zip(labels.structures, saved.structures, strict=True):
        assert ours.name == theirs.name
        assert np.array_equal(labels.mask(ours.label), saved.mask(theirs.label))


@pytest.mark.parametrize("transform", [None, MIRROR_AND_STRETCH])
def test_the_workers_surfaces_face_outwards_and_lie_where_slicers_own_do(volume, transform):
    if transform is not None:
        user.put_under(transform, volume)
    node = add_result(volume, overlapping(finish(imageFromVolume(volume)).grid))
    show3D(node).wait()
    ours = node.GetClosedSurfaceInternalRepresentation("Segment_300")
    points, normals = vtk_to_numpy(ours.GetPoints().GetData()), vtk_to_numpy(ours.GetPointData().GetNormals())
    assert ((points - points.mean(0)) * normals).sum(1).min() > 0
    triangles = points[vtk_to_numpy(ours.GetPolys().GetConnectivityArray()).reshape(-1, 3)] - points.mean(0)
    assert np.linalg.det(triangles).min() > 0
    bounds = ours.GetBounds()
    node.GetSegmentation().RemoveRepresentation(SURFACE)
    node.CreateClosedSurfaceRepresentation()
    assert bounds == pytest.approx(node.GetClosedSurfaceInternalRepresentation("Segment_300").GetBounds(), abs=0.01)


def test_an_edit_made_while_surfaces_are_being_made_is_in_them(volume):
    node = add_result(volume, overlapping(finish(imageFromVolume(volume)).grid))
    job = show3D(node)

    def paint_once(progress):
        job.onProgress = lambda progress: None
        user.paint(node, volume, "Segment_9", np.pad(np.ones((2, 2, 2)), [(0, n - 2) for n in SHAPE]))

    job.onProgress = paint_once
    job.wait()
    assert node.GetSegmentation().GetSegment("Segment_9").GetRepresentation(SURFACE).GetNumberOfPoints() > 0


def test_a_segmentation_of_surfaces_is_read_without_being_changed(volume):
    grid = finish(imageFromVolume(volume)).grid
    ball = vtk.vtkSphereSource(center=grid.centre * [-1, -1, 1], radius=7, phi_resolution=30, theta_resolution=30)
    ball.Update()
    node = nodes.addNode("vtkMRMLSegmentationNode", "contours")
    node.SetSourceRepresentationToClosedSurface()
    node.AddSegmentFromClosedSurfaceRepresentation(ball.GetOutput(), "ball")
    labels = finish(labelsFromNode(node)).on(grid)
    assert labels.volume_ml(1) == pytest.approx(4 / 3 * np.pi * 0.7**3, rel=0.1)
    assert not node.GetSegmentation().ContainsRepresentation("Binary labelmap")


def test_a_label_map_is_named_by_its_own_colour_table_only(volume):
    grid = finish(imageFromVolume(volume)).grid
    node = slicer.util.addVolumeFromArray(np.full(SHAPE, 2, np.uint8), None, "map", "vtkMRMLLabelMapVolumeNode")
    node.CopyOrientation(volume)
    node.GetDisplayNode().SetAndObserveColorNodeID("vtkMRMLColorTableNodeLabels")
    assert [s.name for s in finish(labelsFromNode(node)).on(grid).structures] == ["Label 2"]
    colors = nodes.addNode("vtkMRMLColorTableNode", "organs")
    colors.SetTypeToUser()
    colors.SetNumberOfColors(3)
    colors.SetColor(2, "spleen", 1, 0, 0)
    node.GetDisplayNode().SetAndObserveColorNodeID(colors.GetID())
    assert [s.name for s in finish(labelsFromNode(node)).on(grid).structures] == ["spleen"]


def test_points_turn_between_lps_and_ras_and_follow_their_transform():
    points = nodes.addPoints("anchors", {"apex": (1, 2, 3)})
    assert list(points.GetNthControlPointPosition(0)) == [-1, -2, 3]
    user.put_under(MIRROR_AND_STRETCH, points)
    assert nodes.pointsFromMarkups(points)["apex"].tolist() == [-6, -19, 33]


def test_a_result_is_grouped_under_its_input_and_reopens_whole(volume, tmp_path):
    node = add_result(volume, overlapping(finish(imageFromVolume(volume)).grid))
    table = nodes.addTable("numbers", {"Time": [0, 1], "Volume": [2.5, 3], "Gaps": [None, 4]})
    plot, points = nodes.addPlot("curve", table, "Time", ["Volume"]), nodes.addPoints("points", {"a": (0, 0, 0)})
    warnings = ["\"Größe\" <肝> & 'a;b:c' 100%3B\nsecond line"]
    Result.create("test", node, volume, table, plot, points).remember({"summary": {"warnings": warnings}}, "AB+/=")
    assert slicer.util.saveScene(str(tmp_path / "scene.mrb"))
    slicer.mrmlScene.Clear()
    slicer.util.loadScene(tmp_path / "scene.mrb")

    result = Result.of(slicer.util.getNode("result"), "test")
    assert (result.warnings, result.history, result.source.GetName()) == (warnings, "AB+/=", "scan")
    assert [list(row.values()) for row in user.rows_of(result.table)] == [["0", "2.5", ""], ["1", "3", "4"]]
    assert result.plot.GetPlotSeriesNode().GetTableNode() is result.table
    tree = slicer.mrmlScene.GetSubjectHierarchyNode()
    for member in (result.node, result.table, result.plot, slicer.util.getNode("points")):
        folder = tree.GetItemParent(tree.GetItemByDataNode(member))
        assert tree.GetItemDataNode(tree.GetItemParent(folder)) is result.source


def test_a_record_from_a_later_release_is_refused_plainly(volume):
    volume.SetAttribute("AnatomyKit.Record", '{"version": 2}')
    with pytest.raises(InputError, match="a later release made it; update AnatomyKit"):
        _ = Result(volume).record
