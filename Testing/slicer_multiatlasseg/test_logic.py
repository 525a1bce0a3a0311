import json
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import slicer
import vtk

from anatomykit import InputError, atlas
from anatomykit.atlas.phantom import make_phantom
from anatomykit.image import read_image, write_image, write_segmentation
from anatomykit_slicer.jobs import Stopped
from anatomykit_slicer.process import worker
from anatomykit_slicer.volumes import addVolume
from host import CHECKOUT, user

LIVER, SPLEEN = "Segment_1", "Segment_4"


def dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())


def corner(volume, start=0):
    """A block of air, where the model would put nothing."""
    mask = np.zeros(slicer.util.arrayFromVolume(volume).shape, bool)
    mask[start : start + 3, :3, :3] = True
    return mask


def bite(mask):
    """The middle slice of a structure."""
    slices = np.flatnonzero(mask.any(axis=(1, 2)))
    return mask & (np.arange(len(mask)) == slices[len(slices) // 2])[:, None, None]


def test_the_logic_gives_the_commands_labels_and_volumes(logic, model, phantom, tmp_path):
    write_image(phantom[0], tmp_path / "scan.nrrd")
    command = [sys.executable, "-m", "anatomykit", "atlas", "segment", "scan.nrrd", "--model", model, "-o", "out"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    volume = slicer.util.loadVolume(tmp_path / "scan.nrrd")
    before = slicer.util.arrayFromVolume(volume).copy(), volume.GetImageData().GetMTime()
    result = logic.segment(volume, model)

    assert np.array_equal(user.labels_of(result, volume), read_image(tmp_path / "out/labels.nii.gz").array)
    structures = json.loads((tmp_path / "out/result.json").read_text())["structures"]
    table = [(row["Structure"], float(row["Volume (ml)"])) for row in user.rows_of(logic.volumesTable(result))]
    assert table == [(each["name"], pytest.approx(each["volume_ml"], abs=1e-3)) for each in structures]
    assert result.GetSegmentation().GetSegment(LIVER).GetColor() == phantom[1].structures[0].color
    assert np.array_equal(slicer.util.arrayFromVolume(volume), before[0])
    assert volume.GetImageData().GetMTime() == before[1]


def test_a_volume_that_only_its_transform_turns_the_right_way_is_segmented(logic, model, phantom):
    image, truth = phantom
    misplacing = np.array([[0, 0, 2, 300], [0, -1, 0, 0], [-1, 0, 0, -80], [0, 0, 0, 1.0]])
    volume = addVolume(replace(image, grid=image.grid.moved(misplacing)), "turned")
    flip = np.diag([-1, -1, 1, 1.0])
    transform = user.put_under(flip @ np.linalg.inv(misplacing) @ flip, volume)
    result = logic.segment(volume, model)
    assert result.GetParentTransformNode() is transform is volume.GetParentTransformNode()
    assert dice(user.mask_of(result, LIVER, volume), truth.mask(1)) > 0.9
    liver = user.rows_of(logic.volumesTable(result))[0]
    assert float(liver["Volume (ml)"]) == pytest.approx(truth.volume_ml(1), rel=0.1)
    user.paint(result, volume, LIVER, corner(volume))
    assert user.mask_of(logic.refine(result), LIVER, volume)[corner(volume)].all()


def test_a_warped_volume_is_segmented_where_it_is_seen(logic, model, volume, phantom):
    source, target = vtk.vtkPoints(), vtk.vtkPoints()
    for point in phantom[0].grid.corners * [-1, -1, 1]:
        source.InsertNextPoint(point)
        target.InsertNextPoint(point + np.array([0, 0, 40]))
    warp = vtk.vtkThinPlateSplineTransform(source_landmarks=target, target_landmarks=source)
    warp.SetBasisToR()
    warp.Inverse()
    user.put_under(warp, volume)
    result = logic.segment(volume, model)
    expected = phantom[1].grid.to_world(np.argwhere(phantom[1].mask(4)).mean(0)) * [-1, -1, 1] + [0, 0, 40]
    assert result.GetParentTransformNode() is None
    assert np.linalg.norm(np.array(result.GetSegmentCenterRAS(SPLEEN)) - expected) < 8


def test_what_is_out_of_view_has_no_volume_and_the_warnings_are_kept(logic, model, phantom):
    kidneys_end = max(phantom[1].places[label][1][0].stop for label in (2, 3))
    result = logic.segment(addVolume(phantom[0].crop(np.s_[kidneys_end + 1 :, :, :]), "upper"), model)
    rows = {row["Structure"]: row for row in user.rows_of(logic.volumesTable(result))}
    assert (rows["right kidney"]["Volume (ml)"], rows["right kidney"]["Note"]) == ("", "out of view")
    assert rows["liver"]["Note"] == "cut off"
    assert any("right kidney" in warning for warning in logic.warnings(result))


def test_the_table_follows_painting_renaming_and_new_segments(logic, model, volume):
    result = logic.segment(volume, model)
    table = logic.volumesTable(result)
    before = float(table.GetCellText(0, 1))
    user.paint(result, volume, LIVER, corner(volume))
    result.GetSegmentation().GetSegment(LIVER).SetName("=SUM(A1)")
    user.paint(result, volume, result.GetSegmentation().AddEmptySegment("", "cyst"), corner(volume, 5))
    user.wait_until(lambda: table.GetNumberOfRows() == 5)
    first, *_, last = user.rows_of(table)
    assert (first["Structure"], float(first["Volume (ml)"])) == ("=SUM(A1)", pytest.approx(before + 27 * 0.064))
    assert (last["Structure"], float(last["Volume (ml)"]), last["Confidence"]) == ("cyst", 1.728, "")


def test_apply_leaves_an_edited_result_as_it_is(logic, model, volume):
    first = logic.segment(volume, model)
    user.paint(first, volume, LIVER, corner(volume))
    edited = user.labels_of(first, volume)
    second = logic.segment(volume, model)
    assert np.array_equal(user.labels_of(first, volume), edited)
    assert not user.mask_of(second, LIVER, volume)[corner(volume)].any()
    assert second.GetDisplayVisibility() and not first.GetDisplayVisibility()


def test_refine_keeps_edits_names_and_own_segments_round_after_round(logic, model, volume, tmp_path):
    result = logic.segment(volume, model)
    segmentation = result.GetSegmentation()
    erased = bite(user.mask_of(result, LIVER, volume))
    user.paint(result, volume, LIVER, erased, erase=True)
    user.paint(result, volume, own := segmentation.AddEmptySegment("", "cyst"), corner(volume, 5))
    segmentation.GetSegment(LIVER).SetName("Leber")
    segmentation.RemoveSegment("Segment_2")
    assert logic.refine(result) is result
    spleen = float(logic.volumesTable(result).GetCellText(2, 1))
    user.paint(result, volume, SPLEEN, corner(volume))
    assert float(logic.volumesTable(result).GetCellText(2, 1)) == pytest.approx(spleen + 27 * 0.064)
    slicer.util.saveNode(result, str(tmp_path / "saved.seg.nrrd"))
    assert not result.GetModifiedSinceRead()
    assert logic.refine(result).GetModifiedSinceRead()

    assert not user.mask_of(result, LIVER, volume)[erased].any()
    assert user.mask_of(result, SPLEEN, volume)[corner(volume)].all()
    assert np.array_equal(user.mask_of(result, own, volume), corner(volume, 5))
    rows = user.rows_of(logic.volumesTable(result))
    assert [row["Structure"] for row in rows] == ["Leber", "left kidney", "spleen", "cyst"]
    assert float(rows[0]["Volume (ml)"]) == pytest.approx(user.mask_of(result, LIVER, volume).sum() * 0.064)
    user.wait_for_all_jobs()
    assert all(result.GetClosedSurfaceInternalRepresentation(id).GetNumberOfPoints() for id in (LIVER, SPLEEN, own))


def test_refine_gives_what_the_library_gives_and_improves_the_slices_between(logic, model, volume, phantom):
    image, truth = phantom[0], phantom[1].flattened().array
    settings = atlas.Settings("best", "affine", 1)
    result = logic.segment(volume, model, settings)
    first, corrected = user.labels_of(result, volume), np.arange(len(truth))[:, None, None] % 5 == 0
    for label in range(1, 5):
        user.paint(result, volume, f"Segment_{label}", corrected & (truth != label), erase=True)
        user.paint(result, volume, f"Segment_{label}", corrected & (truth == label))
    refined = user.labels_of(logic.refine(result), volume)

    evidence = atlas.analyse(image, atlas.load_model(model), settings)
    before = atlas.solve(evidence).segmentation
    after = replace(before, layers=(np.where(corrected, truth, first).astype(np.uint8),))
    assert np.array_equal(refined, atlas.solve(evidence, atlas.Edits(before, after)).segmentation.flattened().array)
    assert ((refined != truth) & ~corrected).sum() < ((first != truth) & ~corrected).sum()


def test_an_edit_made_while_refining_is_not_lost(logic, model, volume):
    result = logic.segment(volume, model)
    user.paint(result, volume, LIVER, corner(volume))
    user.wait_for_all_jobs()
    job = logic.refine.start(result)
    job.onProgress = lambda progress: user.paint(result, volume, SPLEEN, corner(volume, 5))
    with pytest.raises(Stopped, match="the change is kept"):
        job.wait()
    assert user.mask_of(result, SPLEEN, volume)[corner(volume, 5)].all()


def test_refine_refuses_what_it_cannot_do_and_changes_nothing(logic, own_model, volume):
    result = logic.segment(volume, own_model)
    with pytest.raises(InputError, match="no edits"):
        logic.refine(result)
    user.paint(result, volume, LIVER, corner(volume))
    edited = user.labels_of(result, volume)
    manifest = Path(own_model) / "manifest.json"
    manifest.write_bytes(manifest.read_bytes().replace(b'"liver"', b'"lung"'))
    with pytest.raises(InputError, match="structures are not those"):
        logic.refine(result)
    manifest.unlink()
    with pytest.raises(InputError, match="not a model"):
        logic.refine(result)
    with pytest.raises(InputError, match="not a result"):
        logic.refine(slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode"))
    assert np.array_equal(user.labels_of(result, volume), edited)
    slicer.mrmlScene.RemoveNode(volume)
    with pytest.raises(InputError, match="no longer in the scene"):
        logic.refine(result)


def test_an_added_atlas_teaches_the_warm_worker_its_new_structure(logic, own_model, volume):
    result = logic.segment(volume, own_model)
    spine = slicer.util.arrayFromVolume(volume) > 300
    user.paint(result, volume, result.GetSegmentation().AddEmptySegment("", "bone"), spine)
    job = logic.addAtlas.start(own_model, volume, result)
    job.onProgress = lambda progress: slicer.mrmlScene.RemoveNode(result)
    job.wait()
    pid = worker.process.pid
    again = logic.segment(volume, own_model)
    bone = again.GetSegmentation().GetSegmentIdBySegmentName("bone")
    assert dice(user.mask_of(again, bone, volume), spine) > 0.7 and worker.process.pid == pid


def test_the_manuals_scripts_run_without_a_main_window(tmp_path, monkeypatch):
    (tmp_path / "atlases").mkdir()
    for seed, stem in [(0, "scan"), (1, "atlases/a"), (2, "atlases/b")]:
        image, labels = make_phantom(seed, spacing=6)
        write_image(image, tmp_path / f"{stem}.nrrd")
        if seed:
            write_segmentation(labels, tmp_path / f"{stem}.seg.nrrd")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(slicer.app, "topLevelWidgets", list)
    scripts = re.findall(r"```python\n(.*?)```", (CHECKOUT / "docs/multiatlasseg.md").read_text("utf-8"), re.DOTALL)
    names = {"slicer": slicer}
    exec("\n".join(scripts), names)

    public = [name for name in vars(type(names["logic"])) if not name.startswith("_")]
    assert [name for name in public if f"logic.{name}" not in "".join(scripts)] == []
    assert names["logic"].atlasNames("model") == ["a", "b"] and names["logic"].atlasNames("second model") == ["scan"]
    assert all(float(row["Dice"]) > 0.5 for row in user.rows_of(names["scores"]))
    assert all((tmp_path / name).exists() for name in ("scan.seg.nrrd", "volumes.csv", "evaluation/report.html"))
