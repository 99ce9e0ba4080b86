"""What a broken architecture would fail, for the built-in model and both of the paper's model families."""

import ast
import runpy
from dataclasses import replace

import numpy as np
import pytest
import torch
import transformers

import tsh
from tests.project import ROOT
from tsh.models.language.builtin import builtin_model
from tsh.models.language.edits import with_edits
from tsh.models.language.examples import compact_text, prompt_of
from tsh.models.language.flamingo import stretch
from tsh.models.language.model import LanguageModel
from tsh.models.language.network import SeriesLM
from tsh.models.muon import Muon
from tsh.run.settings import load_settings

FAMILIES = {"llama": transformers.LlamaConfig, "qwen2": transformers.Qwen2Config}


@pytest.fixture(scope="module")
def text(bench):
    return compact_text(bench, {})


@pytest.fixture(scope="module")
def samples(bench):
    """Of different tasks and lengths, so that text and signal both differ in size."""
    return [bench[i] for i in bench.table.groupby(["task", "context_seconds"]).head(1).id.iloc[[0, 5, 14]]]


def backbone(family, text):
    torch.manual_seed(0)
    if family == "builtin":
        return builtin_model(text)
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "initializer_range": 0.2}
    config = FAMILIES[family](vocab_size=len(text.vocabulary), num_attention_heads=4, num_key_value_heads=2, **sizes)
    return transformers.AutoModelForCausalLM.from_config(config)


@pytest.fixture(params=[(a, f) for a in ("flamingo", "itformer") for f in ("builtin", *FAMILIES)], ids="-".join)
def network(request, model_config, text):
    return SeriesLM(model_config(request.param[0]), backbone(request.param[1], text), text).eval()


def inputs(network, samples, signals=None, targets=True):
    tokens = [network.text.encode(prompt_of(s, network.settings), s.rationale * targets) for s in samples]
    return network.batch(tokens, signals or [s.signal for s in samples])


@torch.no_grad()
def answer_logits(network, samples, signals=None):
    batch = inputs(network, samples, signals)
    return [row[labels >= 0] for row, labels in zip(network(**batch)["logits"], batch["labels"], strict=True)]


@pytest.mark.parametrize("change", ["first rows", "last rows", "axes", "time"])
def test_the_answers_logits_depend_on_the_series(network, samples, change):
    signal = np.random.default_rng(0).normal([0, 0.5, -1], 0.5, (960, 3)).astype(np.float32)
    signal = np.concatenate([signal, signal[: 7 * (change == "last rows")]])
    changed = signal.copy()
    if change.endswith("rows"):
        changed[slice(7) if change == "first rows" else slice(-7, None)] += 3
    else:  # whole patches move, so only an axis's or a patch's identity can tell
        changed = signal[:, [1, 2, 0]].copy() if change == "axes" else np.roll(signal, 480, axis=0)
    (before,), (after,) = (answer_logits(network, samples[:1], [s]) for s in (signal, changed))
    assert (before[-1] - after[-1]).abs().max() > 1e-4


def test_padding_and_batching_change_nothing(network, samples):
    for sample, batched in zip(samples, answer_logits(network, samples), strict=True):
        torch.testing.assert_close(batched, answer_logits(network, [sample])[0], atol=2e-5, rtol=1e-4)


def test_batched_single_cached_and_uncached_decoding_agree(network, samples):
    six = {"max_new_tokens": 6, "eos_token_id": None}
    batched = network.generate(**inputs(network, samples, targets=False), **six)
    for sample, reply in zip(samples, batched, strict=True):
        assert network.generate(**inputs(network, [sample], targets=False), **six) == [reply]
        # One pass over the whole reply uses no cache.
        tokens = network.text.encode(prompt_of(sample, network.settings))._replace(target=reply)
        assert network(**network.batch([tokens], [sample.signal]))["logits"][0].argmax(-1).tolist() == reply


def test_every_trained_weight_gets_a_gradient_with_or_without_checkpointing(network, samples):
    gradients = []
    for _ in range(2):
        network.train().zero_grad()
        network(**inputs(network, samples))["loss"].backward()
        gradients.append({name: p.grad.clone() for name, p in network.named_parameters() if p.requires_grad})
        network.activation_checkpointing_enable()
    torch.testing.assert_close(*gradients)


@pytest.mark.parametrize("name", ["flamingo", "itformer"])
def test_each_architecture_overfits_samples_that_differ_only_in_signal(name, model_config, text, samples):
    network = SeriesLM(
        model_config(name, encoder={"head_start": False} if name == "flamingo" else {}), backbone("builtin", text), text
    )
    answers, problem = ["answer: 1", "answer: 2", "answer: 3", "answer: 4"], samples[0].problem
    signals = list(np.random.default_rng(0).normal(size=(4, 256, 3)).astype(np.float32))
    batch = network.batch([text.encode(prompt_of(samples[0], network.settings), a) for a in answers], signals)
    optimizer = Muon(network, 8e-3, 0)
    for _ in range(80):
        network(**batch)["loss"].backward()
        optimizer.step()
        optimizer.zero_grad()
    assert LanguageModel(network)([replace(problem, signal=signal) for signal in signals]) == answers


def test_shut_gates_leave_the_backbone_as_it_was(model_config, text, samples):
    network = SeriesLM(model_config("flamingo", encoder={"head_start": False}), backbone("llama", text), text)
    batch = inputs(network, samples[:1])
    logits = network(**batch)["logits"]
    torch.testing.assert_close(logits, backbone("llama", text)(batch["ids"][:, :-1]).logits[:, -logits.shape[1] :])


def from_cells(name, folder, old="", new=""):
    """The encoder that a notebook defines, after an edit."""
    (source,) = (path.read_text() for path in (ROOT / "notebooks").glob(f"*_{name}.py"))
    assert old in source
    steps = ast.parse(source.replace(old, new)).body
    kept = [step for step in steps if isinstance(step, ast.ClassDef | ast.Import | ast.ImportFrom | ast.FunctionDef)]
    (folder / "cells.py").write_text("\n".join(map(ast.unparse, kept)))
    names = runpy.run_path(str(folder / "cells.py"))
    return names.get("MyFlamingo") or names["MyITFormer"]


@pytest.mark.parametrize("name", ["flamingo", "itformer"])
def test_a_notebooks_layers_are_ours_until_they_are_edited(model_config, tmp_path, name):
    config = model_config(name)
    assert with_edits(config, from_cells(name, tmp_path)) is config


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("flamingo", "self.gates.tanh()", "self.gates.sigmoid()"),
        ("flamingo", "latents + self.to_output(read)", "self.to_output(read)"),
        ("flamingo", "class MyFlamingo", "def attend(query, *others):\n    return query\nclass MyFlamingo"),
        ("itformer", "attend(query, key, value", "attend(key, query, value"),
        ("itformer", "attend(time_query", "attend(axis_query"),
    ],
)
def test_an_edited_layer_is_the_one_that_runs(model_config, text, samples, tmp_path, name, old, new):
    configs = model_config(name), with_edits(model_config(name), from_cells(name, tmp_path, old, new))
    ours, theirs = (SeriesLM(config, backbone("builtin", text), text).eval() for config in configs)
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())
    assert not torch.allclose(*(answer_logits(network, samples[:1])[0] for network in (ours, theirs)))
    assert configs[1].model_dump()["encoder"]["architecture"] != name  # so `load_model` asks for the class


def test_positions_stretch_linearly():
    assert stretch(torch.tensor([[0.0], [2.0], [6.0]]), 5).flatten().tolist() == [0, 1, 2, 4, 6]


@pytest.mark.parametrize(("tuning", "expected"), [("frozen", set()), ("lora", {True}), ("tuned", {False})])
def test_tuning_decides_what_of_the_backbone_is_trained(model_config, text, tuning, expected):
    network = SeriesLM(model_config("itformer", tuning=tuning), backbone("qwen2", text), text)
    assert {"lora" in name for name, p in network.lm.named_parameters() if p.requires_grad} == expected


def count(module, trained=False):
    return sum(p.numel() for p in module.parameters() if p.requires_grad or not trained)


def test_full_size_parameter_counts(text):
    full = load_settings("full")
    llama = transformers.LlamaConfig(
        vocab_size=128_256,
        hidden_size=2048,
        intermediate_size=8192,
        num_hidden_layers=16,
        num_attention_heads=32,
        num_key_value_heads=8,
        tie_word_embeddings=True,
    )
    qwen = transformers.Qwen2Config(
        vocab_size=151_936,
        hidden_size=1536,
        intermediate_size=8960,
        num_hidden_layers=28,
        num_attention_heads=12,
        num_key_value_heads=2,
        tie_word_embeddings=True,
    )
    with torch.device("meta"):
        flamingo = SeriesLM(full.flamingo, transformers.LlamaForCausalLM(llama), text)
        itformer = SeriesLM(full.itformer, transformers.Qwen2ForCausalLM(qwen), text)
    bridge = flamingo.bridge
    assert (count(flamingo.lm), count(itformer.lm)) == (1_235_814_400, 1_543_714_304)
    # The counts of the published implementation.
    assert count(bridge.resampler) + bridge.latents.numel() + count(bridge.latent_norm) == 2_372_352
    assert [count(block) for block in bridge.blocks] == [35_790_850] * 16
    assert count(flamingo, trained=True) == count(bridge) + 128_256 * 2048 == pytest.approx(860e6, rel=0.002)
    assert count(itformer, trained=True) == count(itformer.bridge) and itformer.bridge.prefix == 25


def test_only_oracles_see_the_timeline_and_only_one_sees_tags(model_config, samples, text):
    prompts = {name: prompt_of(samples[0], model_config(name)) for name in ("flamingo", "oracle", "oracle-untagged")}
    assert prompts["flamingo"].text() == samples[0].problem.prompt
    assert prompts["oracle"].text().count("[inserted]") == sum(s.inserted for s in samples[0].timeline)
    assert prompts["oracle-untagged"].text() == prompts["oracle"].text().replace(" [inserted]", "")
    tag = text.vocabulary.index("inserted")
    assert [tag in text.encode(prompt).before for prompt in prompts.values()] == [False, True, False]


def test_compact_tokens_keep_every_answer(bench, text, model_config):
    for sample in bench:
        prompt = prompt_of(sample, model_config("oracle"))
        tokens = text.encode(prompt, sample.rationale)
        assert text.vocabulary.index("<unknown>") not in tokens.before + tokens.target
        assert tsh.score(sample.task, sample.answer, text.decode(tokens.target, prompt)).correct
