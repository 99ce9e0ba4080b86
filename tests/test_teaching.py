"""A user's encoder under an anchored model, and its frozen parts."""

import pytest
import torch
from safetensors.torch import load_file
from torch import nn
from torch.nn.functional import adaptive_avg_pool1d as pooled

import tsh
from tests.test_open import Pooled
from tsh.models.checkpoint import read_checkpoint, write_checkpoint
from tsh.models.frames import Framing
from tsh.models.language import training
from tsh.run.settings import load_settings

SMALL = {"epochs": 2, "checks": 1}
CALLS = []  # whether the frozen part was in training mode, at each


class Frozen(tsh.Bridge):
    """Its frozen part is pretrained, as `fill` says; or, with None, drawn at random."""

    prefix, fill = 8, 0.5

    def __init__(self, text_width, channels, hidden=16):
        super().__init__()
        self.known = nn.Sequential(nn.Linear(channels, hidden), nn.Dropout(0.5)).requires_grad_(False)
        self.known.register_forward_hook(lambda part, *_: CALLS.append(part.training))
        for weight in self.known.parameters() if self.fill else ():
            weight.fill_(self.fill)
        self.twin = nn.Linear(channels, hidden, bias=False)
        self.twin.weight = self.known[0].weight  # tied, as in T5
        self.head = nn.Sequential(nn.Dropout(0.1), nn.Linear(hidden, text_width))
        self.spare = nn.Linear(1, 1)

    def measure_once(self, signal):
        return pooled(self.known(signal).T, self.prefix).T

    def encode_stretches(self, signals):
        return self.head(torch.stack(signals))


class Drawn(Frozen):
    fill = None


class Thawed(Frozen):
    def measure_once(self, signal):
        return self.head(super().measure_once(signal))


class Misshapen(Frozen):
    def encode_stretches(self, signals):
        return super().encode_stretches(signals).mT


class Borrowed(tsh.Bridge):
    """The shipped scanner's U-Net, which has learnt from other signals, under two layers that are taught."""

    prefix = 64

    def __init__(self, text_width, channels):
        super().__init__()
        self.pretrained = tsh.load_model("scanner").model.network.requires_grad_(False)
        scores = sum(self.pretrained.outputs)
        self.layers = nn.Sequential(nn.Conv1d(scores, 64, 5, padding=2), nn.GELU(), nn.Conv1d(64, text_width, 1))
        self.norm = nn.LayerNorm(text_width)

    def measure_once(self, signal):
        features = Framing(256, 100, None, 13).features(signal.cpu().numpy())
        scores = self.pretrained.label(torch.from_numpy(features)[None].to(signal.device))
        return pooled(torch.cat(scores, dim=1)[0], self.prefix)

    def encode_stretches(self, signals):
        return self.norm(self.layers(torch.stack(signals)).mT)


@pytest.fixture(scope="module")
def few(slow_cohort):
    return tsh.generate(slow_cohort, [5, 10], ["counting"], {"train": 3, "val": 1, "test": 1})


def config_of(name, architecture, **encoder):
    return tsh.model_config(name, "smoke", encoder={"architecture": architecture, **encoder}, training=SMALL)


def logits(model, bench):
    network = model.network.eval()
    tokens = network.text.encode(model._prompt(bench[0].problem), "answer: 1")
    return network(**network.batch([tokens], [bench[0].signal]))["logits"]


@pytest.mark.parametrize("name", ["flamingo", "flamingo-anchored", "itformer-anchored"])
def test_a_frozen_part_runs_in_eval_mode_once_a_sample_and_is_not_saved(few, tmp_path, name, monkeypatch):
    CALLS.clear()
    training.train(config_of(name, Frozen), few, tmp_path, 0)
    assert [False] * (8 + (name != "flamingo")) == CALLS  # an anchored model first tries one sample
    assert not any("known" in key for key in load_file(tmp_path / "model.safetensors"))
    assert torch.equal(*(logits(tsh.load_model(tmp_path, architecture=Frozen), few) for _ in range(2)))
    monkeypatch.setattr(Frozen, "fill", 0.6)
    with pytest.raises(tsh.InputError, match="other frozen weights"):
        tsh.load_model(tmp_path, architecture=Frozen)


@pytest.mark.parametrize("steps", [0, 4])
def test_it_is_taught_and_then_frozen_or_else_learns_with_the_language_model(few, tmp_path, steps):
    config = config_of("flamingo-anchored", Frozen, hidden=4, anchoring={"teaching_steps": steps})
    network = training.starting_network(config, few, {})
    encoder = network.bridge.encoder
    before = encoder.head[1].weight.clone()
    network.bridge.prepare(config, few, tmp_path, 0, ())
    assert torch.equal(before, encoder.head[1].weight) == encoder.head[1].weight.requires_grad == (steps == 0)
    assert not encoder.spare.weight.requires_grad  # it gets no gradient, so several GPUs would hang
    assert network.train().bridge.encoder.head.training and not encoder.known.training


def test_frozen_weights_that_cannot_be_built_again_are_saved(few, tmp_path):
    training.train(config_of("flamingo-anchored", Drawn), few, tmp_path, 0)
    saved = load_file(tmp_path / "model.safetensors")["bridge.encoder.known.0.weight"]
    assert torch.equal(tsh.load_model(tmp_path, architecture=Drawn).network.bridge.encoder.known[0].weight, saved)


def test_a_checkpoint_that_holds_its_frozen_weights_loads_with_those(few, tmp_path, monkeypatch):
    training.train(config_of("flamingo", Frozen), few, tmp_path, 0)
    model = tsh.load_model(tmp_path, architecture=Frozen)
    write_checkpoint(tmp_path, model.network.tensors(), read_checkpoint(tmp_path).settings)
    monkeypatch.setattr(Frozen, "fill", 0.6)
    assert torch.equal(logits(tsh.load_model(tmp_path, architecture=Frozen), few), logits(model, few))


def test_settings_keep_the_teaching():
    encoder = {"architecture": "tests.test_teaching:Frozen", "hidden": 4}
    settings = load_settings("smoke", overrides={"models": {"mine": {"like": "itformer-anchored", "encoder": encoder}}})
    config = settings.own_models()["mine"].changed(encoder={"anchoring": {"tilt": 0}})
    assert config.anchoring == settings.model("itformer-anchored").anchoring.model_copy(update={"tilt": 0})
    assert config.classes == [encoder["architecture"], settings.model("itformer-anchored").architecture]


@pytest.mark.parametrize(
    ("name", "encoder", "message"),
    [
        ("flamingo-anchored", {"architecture": Pooled}, "Pooled cannot be taught.*encode_stretches"),
        ("flamingo-anchored", {"architecture": Misshapen}, r"encode_stretches must return .*\(1, 8, 48\)"),
        ("flamingo-anchored", {"architecture": Frozen, "anchoring": {"tile_seconds": 5}}, "untiled"),
        ("flamingo", {"architecture": Frozen, "anchoring": {}}, "start from flamingo-anchored"),
        ("flamingo", {"architecture": Thawed}, "no trainable parameter"),
    ],
)
def test_what_cannot_be_taught_or_kept_is_refused(few, tmp_path, name, encoder, message):
    with pytest.raises(tsh.InputError, match=message):
        training.train(config_of(name, **encoder), few, tmp_path, 0)


@pytest.mark.slow
def test_a_frozen_pretrained_encoder_beats_its_shuffled_control(cohort, tmp_path):
    bench = tsh.generate(cohort, [100], ["localization"], {"train": 800, "val": 10, "test": 100})
    encoder, lessons = {"architecture": Borrowed}, {"samples": 800, "epochs": 4, "checks": 1}
    tsh.train(tsh.model_config("flamingo-anchored", encoder=encoder, training=lessons), bench, tmp_path)
    model = tsh.load_model(tmp_path, architecture=Borrowed)
    gain = tsh.compare(tsh.evaluate(model, bench), tsh.evaluate(tsh.shuffled(model, bench), bench)).iloc[-1]
    assert gain.accuracy_a > gain.accuracy_b + 0.15 and gain.p_value < 0.01
    assert not any("pretrained" in key for key in load_file(tmp_path / "model.safetensors"))
