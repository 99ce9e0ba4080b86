import json
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest
import torch
from safetensors.torch import load_file
from transformers import TrainerCallback

import tsh
from tests.project import run_in, slow
from tsh.models import devices
from tsh.models.checkpoint import read_checkpoint, write_checkpoint
from tsh.models.language import training
from tsh.models.language.examples import batches, compact_text
from tsh.models.language.model import load_network
from tsh.models.language.network import SeriesLM, out_of_memory

SMALL = {"samples": 2, "val_samples": 1, "batch": 8, "epochs": 2, "checks": 2}
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def stored(folder):
    return json.loads((folder / "settings.json").read_text())


@pytest.fixture(scope="module")
def trained(bench, model_config, tmp_path_factory):
    folder = tmp_path_factory.mktemp("flamingo")
    training.train(model_config("flamingo", training=SMALL), bench, folder, 0, {})
    return folder


def test_batches_hold_one_length_and_only_their_split(bench, model_config):
    config = model_config("flamingo", training={"batch_seconds": 50})
    grouped = batches(bench, config, "train", compact_text(bench, {}), {})
    assert sorted(e.id for batch in grouped for e in batch) == sorted(bench.table.query("split == 'train'").id)
    assert {(*{e.context_seconds for e in batch}, len(batch)) for batch in grouped} == {(2.56, 16), (2.56, 8), (10, 5)}


@pytest.mark.parametrize(("name", "optimizer"), [("flamingo", "muon"), slow("itformer", "adamw")])
def test_a_resumed_run_equals_an_unbroken_one(bench, model_config, tmp_path, name, optimizer):
    encoder = {"dropout": 0.1} if name == "itformer" else {}
    config = model_config(name, encoder=encoder, training=SMALL | {"optimizer": optimizer})
    steps = []

    class Kill(TrainerCallback):
        def on_step_end(self, args, state, control, **kwargs):
            steps.append(state.global_step)
            if len(steps) == 10:
                raise KeyboardInterrupt

    training.train(config, bench, tmp_path / "whole", 0, {})
    with pytest.raises(KeyboardInterrupt):
        training.train(config, bench, tmp_path / "broken", 0, {}, (Kill(),))
    (tmp_path / "broken/progress/checkpoint-11").mkdir()
    (tmp_path / "broken/progress/checkpoint-11/trainer_state.json").write_text('{"global')  # killed while saving
    training.train(config, bench, tmp_path / "broken", 0, {}, (Kill(),))
    assert steps == [*range(1, 11), 10, 11, 12]
    torch.testing.assert_close(*(load_file(tmp_path / run / "model.safetensors") for run in ("whole", "broken")))


def test_halving_lowers_the_rate_at_each_check_without_a_gain_until_patience_ends(bench, model_config, tmp_path):
    class Stall(TrainerCallback):
        def on_step_end(self, args, state, control, model, **kwargs):
            if state.global_step == 3:  # the first check
                self.weights = {name: weight.clone() for name, weight in model.state_dict().items()}
            elif state.global_step > 3:
                model.load_state_dict(self.weights)

    until_level = {"epochs": 50, "patience": 3, "learning_rate": 0.008, "schedule": "halving"}
    training.train(model_config("oracle", training=SMALL | until_level), bench, tmp_path, 0, {}, [Stall()])
    rates = [entry["learning_rate"] for entry in stored(tmp_path)["history"] if "learning_rate" in entry]
    assert rates == [0.008] * 6 + [0.004] * 3 + [0.002] * 3


def test_an_early_stop_and_the_time_spent_outlast_a_kill(bench, model_config, tmp_path):
    class Kill(TrainerCallback):
        def on_save(self, args, state, control, **kwargs):
            if control.should_training_stop:
                raise KeyboardInterrupt

    config = model_config("oracle", training=SMALL | {"epochs": 50, "patience": 1, "learning_rate": 1e-30})
    with pytest.raises(KeyboardInterrupt):
        training.train(config, bench, tmp_path, 0, {}, [Kill()])
    spent = json.loads((tmp_path / "progress/attempts.json").read_text())
    training.train(config, bench, tmp_path, 0, {})
    last = stored(tmp_path)["history"][-1]
    assert last["step"] == 6 and last["train_runtime"] > spent["seconds"] > 0
    assert last["cpu_seconds"] > spent["cpu_seconds"] > 0
    with pytest.raises(tsh.InputError, match="is an oracle"):
        tsh.load_model(tmp_path)


def test_accumulation_mixed_precision_and_checkpointing_train(bench, model_config, tmp_path):
    config = model_config("flamingo", precision="bf16", training=SMALL | {"accumulation": 2, "checkpointing": True})
    training.train(config, bench, tmp_path, 0, {})
    losses = [entry["eval_loss"] for entry in stored(tmp_path)["history"] if "eval_loss" in entry]
    assert stored(tmp_path)["history"][-1]["step"] == 6 and losses[-1] < losses[0]


def test_a_checkpoint_answers_at_new_lengths_and_starts_new_training(trained, cohort, short_bouts, model_config):
    bench = tsh.generate(cohort, [30], ["counting"], {"test": 2})
    assert len(tsh.evaluate(tsh.load_model(trained), bench)) == 2
    with pytest.raises(tsh.InputError, match="no words for these activities"):
        tsh.evaluate(tsh.load_model(trained), tsh.generate(short_bouts, [3], ["counting"], {"test": 1}))
    saved = load_file(trained / "model.safetensors")
    longer = load_network(read_checkpoint(trained), model_config("flamingo", encoder={"positions": 31})).state_dict()
    torch.testing.assert_close(longer | {"bridge.positions": longer["bridge.positions"][::2]}, saved)
    with pytest.raises(tsh.InputError, match="does not fit"):
        load_network(read_checkpoint(trained), model_config("flamingo", encoder={"latents": 3}))
    with pytest.raises(tsh.InputError, match="no whole checkpoint"):
        tsh.load_model(trained / "nowhere")


@pytest.mark.slow
def test_running_out_of_memory_costs_only_that_length(tmp_path, monkeypatch):
    run, embed = run_in(tmp_path), SeriesLM._embed

    def limited(self, ids, question, signals):
        if len(signals[0]) > 500:
            torch.empty(2**60, dtype=torch.uint8)
        return embed(self, ids, question, signals)

    monkeypatch.setattr(SeriesLM, "_embed", limited)

    def rows(run):
        return run.score("itformer", run.fit("itformer", run.settings.itformer), control=False).rows

    table = rows(run)
    assert list(table.status) == ["ok", "out of memory in training"] * 2
    assert list(table.accuracy.isna()) == [False, True] * 2 and list(table.n_train) == [10, 0] * 2
    assert list(rows(replace(run, name="other", from_run="test")).status) == ["ok", "out of memory"] * 2
    assert set(rows(run_in(tmp_path, contexts=[10])).status) == {"out of memory"}


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("flamingo", {"training": SMALL | {"learning_rate": 2e4}}),
        slow("itformer", {"training": SMALL | {"learning_rate": 2e4, "optimizer": "adamw", "weight_decay": 0}}),
        slow("itformer", {"training": SMALL | {"learning_rate": 2e4}, "tuning": "frozen", "train_embeddings": False}),
        ("flamingo-anchored", {"encoder": {"anchoring": {"teaching_rate": 2e4}}}),
        slow("itformer-anchored", {"training": {"learning_rate": 2e4}}),
        ("segmenter", {"learning_rate": 2e4}),
    ],
)
def test_a_training_that_diverges_is_refused_and_leaves_no_checkpoint(bench, tmp_path, name, changes):
    config = tsh.model_config(name, profile="smoke", **changes)
    for _ in range(2):  # the second resumes
        with pytest.raises(tsh.InputError, match="diverged .* rate of 20000. Lower learning_rate, or teaching_rate"):
            tsh.train(config, bench, tmp_path)
        with pytest.raises(tsh.InputError, match="no whole checkpoint"):
            tsh.load_model(tmp_path)


@pytest.mark.parametrize("value", [torch.nan, torch.inf])
def test_stored_weights_that_are_not_finite_are_refused(trained, tmp_path, value):
    _, settings, weights = read_checkpoint(trained)
    write_checkpoint(tmp_path, weights | {"mask": torch.tensor([0, -torch.inf])}, settings)
    assert "mask" in read_checkpoint(tmp_path).weights
    weights["bridge.latents"][0, 0] = value
    write_checkpoint(tmp_path, weights, settings)
    with pytest.raises(tsh.InputError, match="not finite.*lower learning_rate"):
        tsh.load_model(tmp_path)


@pytest.mark.parametrize(("first", "then"), [(2.56, 10), slow(10, 2.56)])
def test_a_resumed_run_keeps_its_lengths_whatever_memory_is_free(
    bench, model_config, tmp_path, monkeypatch, first, then
):
    config, embed = model_config("itformer", encoder={"dropout": 0.1}, training=SMALL), SeriesLM._embed

    class Kill(TrainerCallback):
        def on_save(self, *args, **kwargs):
            raise KeyboardInterrupt

    def train(name, room, *callbacks):
        def limited(self, ids, question, signals):
            if len(signals[0]) > room * bench.cohort.rate:
                raise torch.OutOfMemoryError
            return embed(self, ids, question, signals)

        monkeypatch.setattr(SeriesLM, "_embed", limited)
        training.train(config, bench, tmp_path / name, 0, {}, callbacks)
        return stored(tmp_path / name)

    with pytest.raises(KeyboardInterrupt):
        train("broken", first, Kill())
    if then < first:
        with pytest.raises(tsh.InputError, match="up to 10 s, which no longer fit.*delete .*progress"):
            train("broken", then)
        shutil.copytree(tmp_path / "broken", tmp_path / "over")
        shutil.rmtree(tmp_path / "over/progress")
        assert train("over", then)["contexts"] == [then]
    resumed, whole = train("broken", 10), train("whole", first)
    assert resumed["contexts"][-1] == first and resumed["weights_checksum"] == whole["weights_checksum"]


HUGE = 2**34  # a multiple of every number of heads


@pytest.mark.parametrize("name", ["flamingo", "itformer", "flamingo-anchored", "itformer-anchored", "segmenter"])
def test_every_huge_size_is_refused_before_anything_is_built(name):
    def each_made_huge(settings):
        for key, value in settings.items():
            if isinstance(value, dict):
                yield from ({key: change} for change in each_made_huge(value))
            elif type(value) is int:
                yield {key: HUGE}

    config = tsh.model_config(name, profile="smoke")
    sizes = config.model_dump(exclude={"training": True, "scoring": {"batch", "long_samples"}})  # those are only caps
    changes = list(each_made_huge(sizes))
    assert len(changes) >= 4
    for change in changes:
        with pytest.raises(tsh.InputError, match="Lower the largest|less than or equal to|multiple of its heads"):
            config.changed(**change)


def test_sizes_that_are_too_large_only_together_are_refused():
    for sizes in {"width": 4096}, {"depth": 100}:
        tsh.model_config("flamingo", profile="full", encoder=sizes)
    with pytest.raises(tsh.InputError, match="2 billion weights"):
        tsh.model_config("flamingo", profile="full", encoder={"width": 4096, "depth": 100})


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (torch.AcceleratorError("CUDA error: out of memory"), True),
        (RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"), True),
        (torch.AcceleratorError("CUDA error: an illegal memory access was encountered"), False),
        (torch.AcceleratorError("CUDA error: no kernel image is available for execution on the device"), False),
    ],
)
def test_a_lack_of_memory_is_told_from_a_cards_other_errors(error, expected):
    assert out_of_memory(error) == expected


@pytest.mark.parametrize(
    ("cards", "built", "working"),
    [
        ([(8, 9), (9, 0), (12, 0)], ["sm_86", "sm_90a", "sm_120"], 3),
        ([(6, 1)], ["sm_75", "compute_75"], 0),
        ([(8, 0)], ["sm_86"], 0),
        ([(12, 0)], ["sm_90"], 0),
        ([(12, 0)], ["sm_90", "compute_90"], 1),
        ([(9, 0), (6, 1), (9, 0)], ["sm_90"], 1),
    ],
)
def test_a_card_that_torch_has_no_kernels_for_does_not_count(monkeypatch, cards, built, working):
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: len(cards))
    monkeypatch.setattr(torch.cuda, "get_device_capability", cards.__getitem__)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: built)
    assert devices.gpu_count() == working
    assert working or "no kernels" in devices.why_no_gpu()


def test_a_model_with_no_length_in_its_budget_gets_a_status(tmp_path):
    run = run_in(tmp_path, itformer={"longest": 1}, difficulty={"position": "end"})
    scored = run.score("itformer", run.fit("itformer", run.settings.itformer))
    run.save(scored, "itformer")
    assert set(scored.rows.status) == {"outside the profile's budget"} and set(scored.rows.preset) == {"custom"}


@pytest.mark.slow
@pytest.mark.parametrize(("name", "tuning"), [("flamingo", "frozen"), ("itformer", "lora")])
def test_pretrained_weights_train_save_and_load(cohort, model_config, tmp_path, name, tuning):
    bench = tsh.generate(cohort, [2.56], ["existence"], {"train": 4, "val": 1, "test": 2})
    settings = {"batch": 1, "checks": 2, "optimizer": "adamw", "learning_rate": 1e-3, "checkpointing": True}
    encoder = {"head_start": False} if name == "flamingo" else {}
    config = model_config(
        name, backbone=SMOL, tuning=tuning, train_embeddings=False, training=settings, encoder=encoder
    )
    training.train(config, bench, tmp_path, 0, {})
    losses = [entry["eval_loss"] for entry in stored(tmp_path)["history"] if "eval_loss" in entry]
    assert losses[-1] < losses[0] < 6  # an untrained backbone would start near 11
    assert all("bridge" in key or "lora" in key for key in load_file(tmp_path / "model.safetensors"))
    model = tsh.load_model(tmp_path)
    assert list(tsh.evaluate(model, bench).output) == list(tsh.evaluate(model, bench, batch_size=1).output)


@pytest.mark.slow
def test_two_hours_go_through_the_papers_flamingo_encoder_in_4_gb():
    printed = subprocess.check_output([sys.executable, "-m", "tests.bench", "flamingo"], text=True)
    assert json.loads(printed)["peak_gb"] < 4
