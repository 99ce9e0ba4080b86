"""The checks of `make check-gpu`, on the CPU and at small sizes."""

import pytest
import torch

from tests import check_gpu
from tests.project import ROOT, make
from tsh.models import devices, trainer
from tsh.models.language.network import SeriesLM
from tsh.run.settings import load_settings

SIZES = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2, "num_key_value_heads": 1}
BACKBONES = {name: shape | SIZES | check_gpu.SHALLOW for name, shape in check_gpu.BACKBONES.items()}
FEW = {"training": {"batch": 2}, "scoring": {"batch": 2}}
SETTINGS = load_settings(
    "smoke", overrides={"flamingo": FEW, "itformer": FEW, "anchored": {"flamingo": FEW, "itformer": FEW}}
)
pytestmark = pytest.mark.slow


@pytest.mark.skipif(devices.gpu_count() > 0, reason="there is a GPU")
def test_without_a_gpu_it_says_so_and_stops():
    assert "needs a CUDA GPU, and has checked nothing" in make(ROOT, "check-gpu", fails=True)


@pytest.mark.parametrize(("name", "precision"), check_gpu.TRIALS)
def test_every_architecture_passes_at_each_precision(name, precision, tmp_path):
    check_gpu.check_trial(SETTINGS, BACKBONES, name, precision, tmp_path)


@pytest.mark.parametrize("name", check_gpu.MODELS)
def test_every_architecture_is_timed_at_each_length(name):
    table = check_gpu.timings(SETTINGS, BACKBONES, name)
    assert list(table.context_seconds) == ([10] if name == "scanner" else [2.56, 10]) and (table.scoring > 0).all()


def test_a_training_that_starts_over_instead_of_resuming_fails(monkeypatch, tmp_path):
    monkeypatch.setattr(trainer, "last_saved", lambda folder: None)
    with pytest.raises(check_gpu.Cut):
        check_gpu.check_trial(SETTINGS, BACKBONES, "segmenter", "fp32", tmp_path)


def test_a_wrong_loss_fails_and_a_length_that_does_not_fit_is_only_reported(monkeypatch, tmp_path):
    forward = SeriesLM.forward

    def faulty(self, ids, question, signals, labels):
        if len(signals[0]) < 500:
            raise torch.OutOfMemoryError
        loss = forward(self, ids, question, signals, labels)["loss"]
        return {"loss": loss * (1.1 if torch.is_autocast_enabled("cpu") else 1)}

    monkeypatch.setattr(SeriesLM, "forward", faulty)
    with pytest.raises(AssertionError):
        check_gpu.check_trial(SETTINGS, BACKBONES, "itformer", "bf16", tmp_path)
    assert list(check_gpu.timings(SETTINGS, BACKBONES, "itformer").scoring.isna()) == [True, False]
