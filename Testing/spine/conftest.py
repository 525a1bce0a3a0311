import pytest

from anatomykit import spine
from anatomykit.spine.phantom import make_phantom


@pytest.fixture(scope="session")
def trunk():
    return make_phantom(spacing=2)


@pytest.fixture(scope="session")
def named(trunk):
    return spine.identify(trunk.image)
