import json
from pathlib import Path

import pytest
from hypothesis import settings

from anatomykit import atlas
from anatomykit.atlas.phantom import make_phantom
from anatomykit.image import write_image, write_segmentation

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """Public research data beside the checkout; tests that need it are skipped without it."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("no real data beside the checkout")
    return folder


@pytest.fixture(scope="session")
def atlas_folder(tmp_path_factory):
    """Four coarse phantoms as files, among the litter that macOS leaves."""
    folder = tmp_path_factory.mktemp("Atlas ä 肝")
    for seed in range(1, 5):
        image, labels = make_phantom(seed, spacing=7)
        write_image(image, folder / f"p{seed}_image.nii.gz")
        write_segmentation(labels, folder / f"p{seed}_labels.nii.gz")
    (folder / "labels.json").write_text(json.dumps({s.label: s.name for s in labels.structures}), "utf-8-sig")
    for litter in ("._p1_image.nii.gz", ".DS_Store"):
        (folder / litter).write_bytes(b"\0")
    return folder


@pytest.fixture(scope="session")
def atlas_model(atlas_folder, tmp_path_factory):
    """The folder of their model; tests that change it work on a copy."""
    folder = tmp_path_factory.mktemp("model")
    atlas.build(atlas_folder, folder, steps=0)
    return folder
