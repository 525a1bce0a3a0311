import pytest

from anatomykit import atlas
from anatomykit.atlas.pericardium import training
from anatomykit.atlas.pericardium.phantom import make_phantom


@pytest.fixture(scope="session")
def heart():
    return make_phantom(0, 3.0)


@pytest.fixture(scope="session")
def heart_model(tmp_path_factory):
    """Three coarse phantoms and a short training, saved and loaded again."""
    folder = tmp_path_factory.mktemp("hearts")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(training, "STEPS_PER_ATLAS", 40)
        atlas.build([atlas.LabelledScan(f"h{seed}", *make_phantom(seed, 3.0)) for seed in (1, 2, 3)], folder, steps=0)
    return atlas.load_model(folder)
