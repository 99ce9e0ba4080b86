"""`make check-gpu`: tries every architecture on this GPU, at the paper's layer sizes and with random weights.

pytest collects this file only when it is named. test_check_gpu.py runs the same checks on a CPU, at small sizes.
"""

import gc
import os
from collections import defaultdict
from contextlib import suppress
from unittest.mock import patch

import pandas as pd
import pytest
import torch
from accelerate.utils import send_to_device
from tokenizers import ByteLevelBPETokenizer
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast, TrainerCallback

import tsh
from tsh._imports import import_named
from tsh.make.timing import time_model
from tsh.models import devices
from tsh.models.language.flamingo import GatedCrossAttention
from tsh.run.settings import ANCHORED, SIGNAL_MODELS, load_settings

SIZES = "vocab_size hidden_size intermediate_size num_hidden_layers num_attention_heads num_key_value_heads"
BACKBONES = {  # Llama-3.2-1B and Qwen2.5-1.5B
    "flamingo": dict(zip(SIZES.split(), (128_256, 2048, 8192, 16, 32, 8), strict=True), model_type="llama"),
    "itformer": dict(zip(SIZES.split(), (151_936, 1536, 8960, 28, 12, 2), strict=True), model_type="qwen2"),
}
SHALLOW = {"num_hidden_layers": 2, "vocab_size": 2000}  # for the trials, whose checkpoints would be 10 GB each
TOLERANCE = {"fp32": 0.005, "bf16": 0.02, "fp16": 0.02}  # of the loss, as a share of the CPU's in fp32
GRADIENT_TOLERANCE = {"fp32": 0.05, "bf16": 0.25, "fp16": 0.25}  # likewise, for each part; a dead one is off by 1
LOSS_SCALE = 256  # or small gradients would vanish in fp16
LANGUAGE_MODELS = (*SIGNAL_MODELS, *ANCHORED, "flamingo-tiled")  # the oracle is a Flamingo
MODELS = (*LANGUAGE_MODELS, "segmenter", "scanner")
TRIALS = [(name, precision) for name in MODELS for precision in (TOLERANCE if name in LANGUAGE_MODELS else ["fp32"])]
STEPS, CUT_AFTER = 4, 2


class Cut(Exception):
    """Stands for a scheduler's time limit."""


class Witness(TrainerCallback):
    """Keeps each kind of network, its last batch and the steps taken; and cuts the training short once."""

    def __init__(self):
        self.steps, self.networks, self.batches = [], {}, {}

    def on_train_begin(self, args, state, control, model, **kwargs):
        self.networks[type(model)] = model
        model.register_forward_pre_hook(lambda own, _, batch: self.batches.update({type(own): batch}), with_kwargs=True)
        if not state.global_step:
            self.steps.clear()  # those were of an encoder's teaching

    def on_step_end(self, args, state, control, **kwargs):
        self.steps.append(state.global_step)

    def on_save(self, args, state, control, **kwargs):
        if state.global_step == CUT_AFTER and state.max_steps == STEPS:
            raise Cut


def config_of(settings, name):
    if name not in LANGUAGE_MODELS:
        return settings.segmenter if name == "segmenter" else settings.scanner()
    config = settings.model(name.replace("tiled", "anchored")).changed(scoring={"new_tokens": 8})
    tiles = {"latents": settings.length.latents, "anchoring": {"tile_seconds": settings.length.tile_seconds}}
    return config.changed(encoder=tiles) if name == "flamingo-tiled" else config


def samples(settings, contexts, in_seconds):
    needles = {"duration_seconds": settings.length.needle_seconds} if in_seconds else {}
    cohort, sizes = tsh.load_cohort(participants=6, hours=0.5), {"train": 48, "val": 1, "test": 2}
    return tsh.generate(cohort, contexts, ["localization"], sizes, difficulty=needles)


def random_backbone(shape):
    return AutoModelForCausalLM.from_config(AutoConfig.for_model(**shape, tie_word_embeddings=True))


def tokenizer_for(bench):
    pieces, texts = ByteLevelBPETokenizer(), (sample.question + sample.rationale for sample in bench)
    pieces.train_from_iterator([bench[0].problem.prompt, *texts], SHALLOW["vocab_size"], 1, False, ["<end>"])
    return PreTrainedTokenizerFast(tokenizer_object=pieces._tokenizer, eos_token="<end>")


def check_trial(settings, backbones, name, precision, folder):
    """It trains, is cut short, resumes, loads and answers; and its loss and its encoder's gradients are the CPU's."""
    config, bench = config_of(settings, name), samples(settings, [settings.length.tile_seconds], in_seconds=True)
    if name in LANGUAGE_MODELS:
        random_backbone(backbones[name.partition("-")[0]] | SHALLOW).save_pretrained(folder / "backbone")
        tokenizer_for(bench).save_pretrained(folder / "backbone")
        brief = {"samples": STEPS, "long_samples": STEPS, "batch": 1, "epochs": 1, "checks": 2, "drills": 0}
        encoder = {"anchoring": {"teaching_steps": 1}} if config.anchoring else {}
        config = config.changed(backbone=str(folder / "backbone"), precision=precision, training=brief, encoder=encoder)
    else:
        config = config.changed(steps=STEPS)
    train, witness = import_named(config.trainer), Witness()
    with suppress(Cut):
        train(config, bench, folder / "model", 0, callbacks=[witness])
    assert witness.steps == [1, 2]
    train(config, bench, folder / "model", 0, callbacks=[witness])
    assert witness.steps == [1, 2, 3, 4]
    assert len(tsh.evaluate(tsh.load_model(folder / "model", bench), bench)) == 2
    for kind, network in witness.networks.items():  # an anchored encoder gets its gradients only while it is taught
        check_against_cpu(network, witness.batches[kind], precision if hasattr(network, "bridge") else "fp32")


def check_event_reader(settings, backbones, folder):
    """Its three trainings run; the last is cut short and resumes; and it loads and answers."""
    bench = samples(settings, [settings.length.tile_seconds], in_seconds=True)
    random_backbone(backbones["flamingo"] | SHALLOW).save_pretrained(folder / "backbone")
    tokenizer_for(bench).save_pretrained(folder / "backbone")
    config = settings.event_reader().changed(
        backbone=str(folder / "backbone"),
        encoder={"scanner": {"steps": 1, "presets": []}, "judge_steps": 1},
        training={"samples": STEPS - 1, "long_samples": STEPS - 1, "batch": 1, "epochs": 1, "checks": 2},
        scoring={"new_tokens": 8},
    )
    train, witness = import_named(config.trainer), Witness()
    with suppress(Cut):
        train(config, bench, folder / "model", 0, callbacks=[witness])
    train(config, bench, folder / "model", 0, callbacks=[witness])
    assert witness.steps == [1, 2, 3, 4] and len(witness.networks) == 3
    assert len(tsh.evaluate(tsh.load_model(folder / "model", bench), bench)) == 2


def check_against_cpu(network, batch, precision):
    """With random weights the loss hardly depends on the signal, so only gradients show that the encoder works."""
    encoder = network.bridge if hasattr(network, "bridge") else getattr(network, "encoder", network).requires_grad_()
    for module in network.to(devices.device()).train().modules():  # in training, as activations are then recomputed
        if isinstance(module, torch.nn.Dropout):
            module.eval()
        if isinstance(module, GatedCrossAttention):
            module.gates.data.fill_(0.5)  # a few steps leave them nearly shut
    loss, parts = loss_and_gradients(network(**batch), encoder)
    # The class's own `forward` is without the mixed precision that the Trainer put around it.
    on_cpu, wanted = loss_and_gradients(type(network).forward(network.cpu(), **send_to_device(batch, "cpu")), encoder)
    assert loss == pytest.approx(on_cpu, rel=TOLERANCE[precision])
    for name, gradient in wanted.items():
        assert gradient.norm() > 0, f"No gradient reaches the encoder's {name}."
        error = float((parts[name] - gradient).norm() / gradient.norm())
        assert error < GRADIENT_TOLERANCE[precision], f"The gradient of the encoder's {name} is off by {error:.0%}."


def loss_and_gradients(output, encoder):
    """By part of the encoder: a single tensor's may rightly be zero, as that of a key's bias is."""
    trained = {name: weight for name, weight in encoder.named_parameters() if weight.requires_grad}
    gradients = torch.autograd.grad(LOSS_SCALE * output["loss"], [*trained.values()], materialize_grads=True)
    parts = defaultdict(list)
    for name, gradient in zip(trained, gradients, strict=True):
        parts[name.partition(".")[0]].append(gradient.cpu().flatten())
    return output["loss"].item(), {name: torch.cat(part) for name, part in parts.items()}


def timings(settings, backbones, name):
    """With the whole backbone. A length that does not fit is no failure: a run leaves it out."""
    tile, scans = settings.length.tile_seconds, name == "scanner"
    bench = samples(settings, {max(tile, s) for s in settings.contexts} if scans else settings.contexts, scans)

    def load_backbone(*_, **__):
        with torch.device(devices.device()):  # a CPU takes half a minute to draw so many weights
            return random_backbone(backbones[name.partition("-")[0]]), tokenizer_for(bench)

    config = config_of(settings, name)
    with patch("tsh.models.language.network.load_backbone", load_backbone):
        return pd.DataFrame(time_model(config.changed(backbone="random") if name in LANGUAGE_MODELS else config, bench))


@pytest.fixture
def settings():
    if not devices.gpu_count():
        pytest.exit(f"make check-gpu needs a CUDA GPU, and has checked nothing. {devices.why_no_gpu()}", 1)
    yield load_settings("full", overrides=os.environ.get("TSH_MAKE_settings"))  # noqa: SIM112
    gc.collect()  # a Trainer and its network hold each other
    devices.vacate()


@pytest.mark.parametrize(("name", "precision"), TRIALS)
def test_trial(settings, name, precision, tmp_path):
    check_trial(settings, BACKBONES, name, precision, tmp_path)


def test_event_reader(settings, tmp_path):
    check_event_reader(settings, BACKBONES, tmp_path)


@pytest.mark.parametrize("name", MODELS)
def test_lengths(settings, name, capsys):
    table = timings(settings, BACKBONES, name)
    with capsys.disabled():
        print(f"\n{name} on {torch.cuda.get_device_name()}, in seconds for one sample and a reply of 8 tokens:")
        print(table[["context_seconds", "training", "scoring", "gpu_gb"]].to_string(na_rep="out of memory"))
    assert table.scoring.notna().any()
