import pytest

from anatomykit import kidney
from anatomykit.kidney.demo import demo_patient


@pytest.fixture(scope="session")
def patient():
    return demo_patient()


@pytest.fixture(scope="session")
def result(patient):
    return kidney.analyze(patient.scan())
