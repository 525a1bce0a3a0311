import shutil

import pytest

from anatomykit.atlas.phantom import make_phantom
from host.fixtures import clean_application  # noqa: F401


@pytest.fixture(scope="session")
def model():
    """Shared, so that the worker's evidence is too. A test that changes a model takes `own_model`."""
    from MultiAtlasSegLib.selftest import phantomModel

    return phantomModel()


@pytest.fixture
def own_model(model, tmp_path):
    return str(shutil.copytree(model, tmp_path / "Modell für 肝"))


@pytest.fixture(scope="session")
def phantom():
    return make_phantom(0)


@pytest.fixture
def volume(model, phantom):
    from anatomykit_slicer.volumes import addVolume

    return addVolume(phantom[0], "scan")


@pytest.fixture
def logic():
    from MultiAtlasSeg import MultiAtlasSegLogic

    return MultiAtlasSegLogic()
