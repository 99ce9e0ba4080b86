"""The anchored models: where their latents look, what they are taught, and that they train as the others do."""

import re
from random import Random

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file

import tsh
from tests.project import slow
from tsh._files import read_json
from tsh.haystack.timeline import Segment
from tsh.models.language import training
from tsh.models.language.encoders import anchor_bias
from tsh.models.language.examples import batches, compact_text, drill, prompt_of
from tsh.models.language.network import SeriesLM, build_network
from tsh.models.language.teaching import place_labels
from tsh.run.settings import load_settings

NAMES = ("flamingo-anchored", "itformer-anchored")
SMALL = {"samples": 2, "val_samples": 1, "batch": 8, "epochs": 1, "checks": 2}


def configured(name=NAMES[0], **anchoring):
    return tsh.model_config(name, "smoke", encoder={"anchoring": {"teaching_steps": 4} | anchoring}, training=SMALL)


@pytest.fixture(scope="module")
def text(bench):
    return compact_text(bench, {}, configured())


def batch_of(network, samples, signals=None):
    tokens = [network.text.encode(prompt_of(s, network.settings), s.rationale) for s in samples]
    return network.batch(tokens, signals or [s.signal for s in samples])


@pytest.mark.parametrize(("latents", "patches"), [(100, 100), (25, 100), (8, 5000)])
def test_the_narrow_heads_of_a_latent_look_at_its_own_stretch(latents, patches):
    weights = anchor_bias(latents, patches, 4).softmax(dim=2)
    own = torch.arange(patches) * latents // patches == torch.arange(latents)[:, None]
    shares = (weights * own).sum(dim=2)
    assert shares[:2].min() > 0.7 and shares[3].max() < 0.15


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("anchors", [True, False])
def test_an_event_changes_the_latents_at_its_place_if_they_are_anchored(text, name, anchors):
    torch.manual_seed(0)
    encoder = build_network(configured(name, anchors=anchors, convolutions=0), text).bridge.encoder
    signal = np.random.default_rng(0).normal(0, 0.01, (100_000, 3)).astype(np.float32)
    loud = signal.copy()
    loud[70_000:75_000] *= 100
    before, after = encoder.encode_stretches([encoder.measure_once(torch.from_numpy(one)) for one in (signal, loud)])
    change = (after - before).norm(dim=1)
    there = change[int(0.72 * len(change))] > 2 * change.median()
    assert there == (anchors or name == "itformer-anchored")  # whose encoder keeps a vector for each patch anyway


def test_labels_say_what_is_at_each_place():
    timeline = [Segment("a", 0, 25), Segment("b", 25, 48, True), Segment(None, 48, 90), Segment("a", 90, 100, True)]
    assert place_labels(timeline, ("a", "b"), 10).tolist() == [
        [1, 1, 1, 1, 0, 0, 0, 0, 0, 0],
        [0, 0, 2, 2, 2, 0, 0, 0, 0, 1],
        [0, 0, 1, 0, 0, 0, 0, 0, 0, 1],
        [0, 0, 0, 0, 1, 0, 0, 0, 0, 1],
    ]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(("channels", "statistics"), [(1, True), (3, False), (12, True)])
def test_any_length_and_number_of_channels_is_read_alone_or_in_a_batch(bench, text, name, channels, statistics):
    network, rng = (
        build_network(configured(name, statistics=statistics), text, channels).eval(),
        np.random.default_rng(0),
    )
    signals = [rng.normal(0, 1000, (n, channels)).astype(np.float32) for n in (1, 257, 100_003)]
    together = network(**batch_of(network, [bench[0]] * 3, signals))["logits"]
    assert together.isfinite().all() and (together[1] - together[2]).abs().max() > 1e-4
    alone = network(**batch_of(network, [bench[0]], signals[1:2]))["logits"]
    torch.testing.assert_close(alone[0], together[1], atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("steps", [0, 4])
def test_what_is_computed_once_stands_for_the_signal(slow_cohort, tmp_path, steps):
    bench = tsh.generate(slow_cohort, [30], ["counting"], {"train": 2, "val": 1})
    config = configured(teaching_steps=steps)
    network = training.starting_network(config, bench, {}).eval()
    signals_of = network.bridge.prepare(config, bench, tmp_path, 0, ())
    sample = bench[bench.rows_of("val").id.iloc[0]]
    batch = batch_of(network, [sample])
    kept = network(**batch | {"signals": signals_of([sample.id])})
    torch.testing.assert_close(kept["logits"], network(**batch)["logits"], atol=0.01, rtol=0)
    kept["loss"].backward()
    assert {p.grad is not None for p in network.bridge.encoder.parameters()} == {steps == 0}
    assert all(p.grad is not None for p in network.parameters() if p.requires_grad)  # or several GPUs would hang
    assert network.state_dict()["bridge.encoder.rate"] == 20


@pytest.mark.slow
def test_teaching_lowers_the_loss_on_other_people(bench, tmp_path):
    config = configured(teaching_steps=40).changed(training={"samples": 20, "val_samples": 4})
    training.starting_network(config, bench, {}).bridge.prepare(config, bench, tmp_path, 0, ())
    losses = [entry["eval_loss"] for entry in read_json(tmp_path / "settings.json")["history"] if "eval_loss" in entry]
    assert losses[-1] < 0.85 * losses[0]


@pytest.mark.parametrize(("name", "killed_at"), [(NAMES[0], 3), slow(NAMES[1], 9)])
def test_a_run_resumes_in_teaching_or_after_it(bench, tmp_path, name, killed_at):
    steps = []

    class Kill(transformers.TrainerCallback):
        def on_step_end(self, args, state, control, **kwargs):
            steps.append(state.global_step)
            if len(steps) == killed_at:
                raise KeyboardInterrupt

    training.train(configured(name), bench, tmp_path / "whole", 0)
    with pytest.raises(KeyboardInterrupt):
        training.train(configured(name), bench, tmp_path / "broken", 0, {}, [Kill()])
    training.train(configured(name), bench, tmp_path / "broken", 0, {}, [Kill()])
    assert steps.count(1) == 2  # teaching began once, and so did the language model
    torch.testing.assert_close(*(load_file(tmp_path / run / "model.safetensors") for run in ("whole", "broken")))
    loaded = tsh.load_model(tmp_path / "broken")
    assert loaded.network.text.terse and len(loaded([bench[0].problem])) == 1


@pytest.mark.parametrize("name", [NAMES[0], slow(NAMES[1])])
def test_a_frozen_encoder_is_saved_beside_a_pretrained_backbone(bench, text, tmp_path, name):
    from tokenizers import Tokenizer, models, pre_tokenizers

    words = Tokenizer(models.WordLevel({word: i for i, word in enumerate(text.vocabulary)}, "<unknown>"))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    transformers.PreTrainedTokenizerFast(tokenizer_object=words, eos_token="<end>").save_pretrained(tmp_path / "lm")
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    llama = transformers.LlamaConfig(vocab_size=len(text.vocabulary), **sizes)
    transformers.LlamaForCausalLM(llama).save_pretrained(tmp_path / "lm")
    changes = {"samples": 1, "checkpointing": True}
    config = configured(name).changed(
        backbone=str(tmp_path / "lm"), tuning="frozen", precision="bf16", training=changes
    )
    training.train(config, bench, tmp_path / "model", 0)
    first, second = (tsh.load_model(tmp_path / "model").network.eval() for _ in range(2))
    assert torch.equal(*(network(**batch_of(network, [bench[0]]))["logits"] for network in (first, second)))


def test_terse_text_keeps_the_answers_and_counts_last(bench, text):
    right = []
    for sample in bench:
        prompt = prompt_of(sample, configured())
        written = text.decode(text.encode(prompt, sample.rationale).target, prompt)
        assert "<" not in written
        right.append(tsh.score(sample.task, sample.answer, written, bench.cohort.activities).correct)
        if sample.task == "counting":
            assert written.endswith("M found {0} answer: {0}".format(sample.answer.rstrip(".")))
    assert np.mean(right) > 0.99  # a period of about a hundredth of the window is lost in rounding


def test_drills_are_true_and_only_for_training(bench, text):
    sample = bench[0]
    drills = dict(drill(sample, Random(seed)) for seed in range(10))
    assert drills.pop("List the timeline.").count("%") == len(sample.timeline)
    for question, reply in drills.items():
        counts = [len(sample.scene.bouts(name)) for name in question[len("Look for ") : -1].split(", ")]
        assert [int(n) for n in re.findall(r"(\d+) found", reply)] == counts and min(counts) == 0 < max(counts)
    config = configured().changed(training={"drills": 1})
    examples = {split: sum(batches(bench, config, split, text, {}), []) for split in ("train", "val")}
    assert (len(examples["train"]), len(examples["val"])) == (2 * 40, 20)
    assert all(text.vocabulary.index("<unknown>") not in e.tokens.before + e.tokens.target for e in examples["train"])


def test_the_papers_models_stay_the_papers():
    with pytest.raises(tsh.InputError, match="flamingo keeps its architecture"):
        load_settings("smoke", overrides={"flamingo": {"encoder": {"anchoring": {}}}})


@pytest.mark.parametrize("name", NAMES)
def test_the_full_profile_builds_them(text, name):
    config = load_settings("full").model(name)
    llama = transformers.LlamaConfig(vocab_size=len(text.vocabulary), hidden_size=2048, num_hidden_layers=2)
    with torch.device("meta"):
        network = SeriesLM(config, transformers.LlamaForCausalLM(llama), text)
    assert network.bridge.taught and config.backbone != "builtin"


@pytest.mark.slow
def test_an_untaught_encoder_trains_in_bf16(bench, tmp_path):
    config = configured(teaching_steps=0).changed(precision="bf16", training={"samples": 1, "val_samples": 1})
    assert 0 < tsh.train(config, bench, tmp_path).history[-1]["train_loss"] < 20
