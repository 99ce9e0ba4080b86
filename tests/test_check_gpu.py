"""The checks of `make check-gpu`, on the CPU and at small sizes."""

from contextlib import nullcontext

import pytest
import torch

import tsh
from tests import check_gpu
from tests.pretend_cuda import pretend_cuda
from tests.project import ROOT, make
from tsh.models import devices, trainer
from tsh.models.language import encoders, flamingo, itformer, model
from tsh.models.language.layers import sinusoids
from tsh.models.language.network import SeriesLM
from tsh.run.settings import ANCHORED, load_settings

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
@pytest.mark.parametrize("machine", [nullcontext, pretend_cuda], ids=["cpu", "pretend-cuda"])
def test_every_architecture_passes_at_each_precision(machine, name, precision, tmp_path):
    with machine():
        check_gpu.check_trial(SETTINGS, BACKBONES, name, precision, tmp_path)


@pytest.mark.parametrize("machine", [nullcontext, pretend_cuda], ids=["cpu", "pretend-cuda"])
def test_the_event_reader_passes(machine, tmp_path):
    with machine():
        check_gpu.check_event_reader(SETTINGS, BACKBONES, tmp_path)


@pytest.mark.parametrize("name", ["flamingo", "oracle", *ANCHORED])
def test_the_built_in_model_trains_and_answers_on_a_pretend_card(name, tmp_path):
    bench, config = check_gpu.samples(SETTINGS, [10], in_seconds=False), SETTINGS.model(name)
    with pretend_cuda():
        fitted = tsh.train(config.changed(training={"samples": 4}, scoring={"new_tokens": 4}), bench, tmp_path)
        assert len(tsh.evaluate(fitted, bench)) == 2 and fitted.model.network.lm.device.type == "cuda"


@pytest.mark.parametrize(
    ("name", "owner", "attribute", "forgetful"),
    [
        ("itformer", itformer, "sinusoids", lambda count, width, device=None: sinusoids(count, width)),
        ("itformer-anchored", encoders.Encoder, "bias", lambda self: torch.zeros(1, 1, self.prefix, self.patches)),
        ("flamingo", model, "send_to_device", lambda batch, device: batch),
    ],
)
def test_the_pretend_card_catches_a_tensor_left_on_the_cpu(monkeypatch, tmp_path, name, owner, attribute, forgetful):
    monkeypatch.setattr(owner, attribute, forgetful)
    with pretend_cuda(), pytest.raises(RuntimeError, match="on the same device"):
        check_gpu.check_trial(SETTINGS, BACKBONES, name, "fp32", tmp_path)


def test_the_pretend_card_keeps_its_tensors_from_numpy():
    with pretend_cuda():
        host = torch.ones(2)
        card = host.to("cuda")[:1] * 2
        assert (card.cpu().numpy().tolist(), host.numpy().tolist()) == ([2], [1, 1])
        with pytest.raises(TypeError, match="to numpy"):
            card.numpy()


@pytest.mark.parametrize(
    ("name", "owner", "method"),
    [
        ("flamingo", flamingo.Flamingo, "resample"),
        ("itformer", itformer.ITFormer, "encode"),
        ("flamingo-anchored", encoders.Encoder, "embed"),
    ],
)
@pytest.mark.parametrize(("everywhere", "message"), [(True, "No gradient reaches"), (False, "is off by 100%")])
def test_a_dead_encoder_fails_though_its_loss_is_right(monkeypatch, tmp_path, name, owner, method, everywhere, message):
    alive = getattr(owner, method)

    def dead(self, signals):
        encoded = alive(self, signals)
        return encoded.detach() + 0 * encoded if everywhere or encoded.is_cuda else encoded

    monkeypatch.setattr(owner, method, dead)
    with pretend_cuda(), pytest.raises(AssertionError, match=message):
        check_gpu.check_trial(SETTINGS, BACKBONES, name, "fp32", tmp_path)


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
