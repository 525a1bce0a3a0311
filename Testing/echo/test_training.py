import numpy as np
import pytest
import torch

from anatomykit import InputError, echo
from anatomykit.echo.learned.model import load_network
from anatomykit.echo.learned.tracings import traced_hinges
from anatomykit.image import Image, write_image
from anatomykit.image.cine import Cine
from anatomykit.learning.loop import Checkpoint, Schedule, train


def fit_line(schedule, checkpoint=None, interrupt_after=None):
    torch.manual_seed(0)
    network, calls = torch.nn.Linear(1, 1), []

    def batch_loss(random):
        if len(calls) == interrupt_after:
            raise KeyboardInterrupt
        calls.append(x := torch.tensor(random.normal(size=(16, 1))).float())
        return (network(x) - 3 * x - 0.01 * torch.randn(16, 1)).square().mean()

    train(network, batch_loss, schedule, checkpoint)
    return network.weight.item(), len(calls)


def test_a_resumed_run_ends_as_an_unbroken_one(tmp_path):
    schedule, checkpoint = Schedule(100, learning_rate=0.1, weight_decay=0), Checkpoint(tmp_path / "run.pt", every=20)
    with pytest.raises(KeyboardInterrupt):
        fit_line(schedule, checkpoint, interrupt_after=50)
    slope, _ = fit_line(schedule)
    assert slope == pytest.approx(3, abs=0.1) and fit_line(schedule, checkpoint) == (slope, 60)
    with pytest.raises(InputError, match="other data or settings"):
        fit_line(Schedule(200), checkpoint)


def test_hinges_are_found_in_a_tracing_of_the_cavity_alone(heart):
    assert traced_hinges(heart.cavity[0].astype(np.uint8), heart.cine.pixel) == pytest.approx(heart.hinges[0], abs=2)


def test_own_tracings_adapt_the_shipped_network(heart, tmp_path):
    grid = Cine.of_frames(heart.cavity[:1], heart.cine.pixel).grid
    for patient in range(3):
        for kind, frames in (("image", heart.cine.frames), ("labels", heart.cavity.astype(np.uint8))):
            write_image(Image(frames[None, 3 * patient], grid), tmp_path / f"p{patient}_4CH_{kind}.nrrd")
    card = echo.train(tmp_path, tmp_path / "model", steps=2)
    assert (card["training_patients"], card["held_out_patients"]) == (2, 1) and card["held_out_cavity_dice"] > 0.9
    assert not torch.equal(load_network(tmp_path / "model").tissues.bias, load_network().tissues.bias)
    with pytest.raises(InputError, match="already there"):
        echo.train(tmp_path, tmp_path / "model")
