"""The store redoes what a change reaches, and no more."""

import itertools
import json
import shutil
import sys
import threading
import time
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.linear_model import LinearRegression

import tsh
from tests.project import run_in, slow
from tsh._files import write_json
from tsh._imports import import_named, is_library
from tsh.benchmark.store import Benchmark
from tsh.cache import identity as identities
from tsh.cache import libraries
from tsh.cache.identity import Named, identity
from tsh.cache.sources import PACKAGE
from tsh.cache.store import Store
from tsh.haystack.timeline import Segment
from tsh.run import fitting
from tsh.run.gather import gather, with_results

TRAINING = Named("tsh.models.language.training:train"), Named("tsh.models.language.flamingo:Flamingo"), Benchmark
MODEL = "from helper import reply\n\n\ndef answer(problems):\n    return [reply() for _ in problems]\n"


@pytest.fixture
def trainings(monkeypatch):
    """The folders that were trained into."""
    folders, train = [], fitting._train_here
    monkeypatch.setattr(fitting, "_train_here", lambda *given: (folders.append(given[2]), train(*given)))
    return folders


def from_a_cell(source, **names):
    names["__name__"] = "__main__"
    exec("import numpy as np, pandas as pd, pyarrow.parquet as pq, os, torch, tsh\n" + source, names)
    return names


@pytest.fixture
def modules(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield tmp_path
    for name in "helper", "my_model", "bystander":
        sys.modules.pop(name, None)


def test_work_is_done_once_and_unfinished_work_is_taken_up_again(tmp_path):
    calls = []

    def work(folder):
        calls.append(folder)
        if len(calls) == 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Store(tmp_path).do({"seed": 1}, work)
    folders = [Store(tmp_path).do({"seed": seed}, work) for seed in (1, 1, 2)]
    assert calls == [folders[0], folders[1], folders[2]] and folders[0] != folders[2]
    assert json.loads((folders[2] / "inputs.json").read_text()) == {"version": 1, "seed": 2}


@pytest.mark.parametrize(
    ("file", "old", "new", "retrains"),
    [
        ("models/language/flamingo.py", "mul_(0.2)", "mul_(0.3)", True),
        ("models/language/layers.py", "nn.GELU()", "nn.ReLU()", True),
        ("haystack/recipe.py", "_WIDEST_RAMP = 50", "_WIDEST_RAMP = 40", True),
        ("tasks/task.py", "Look for", "Seek", True),
        ("models/language/flamingo.py", "# a convolution with", "# the same as a convolution with", False),
        ("models/language/flamingo.py", "that is the bottleneck", "a bottleneck", False),
        ("models/language/itformer.py", "** 0.5", "** 0.4", False),
        ("benchmark/authors/export.py", '"version": LAYOUT_VERSION', '"version": 2', False),
        ("answers/scoring.py", "MIN_IOU = 0.5", "MIN_IOU = 0.6", False),
        ("excerpts.py", "_COLUMNS = 400", "_COLUMNS = 500", False),
    ],
)
def test_only_code_that_training_reaches_is_in_its_key(file, old, new, retrains):
    text = (PACKAGE / file).read_text()
    assert old in text
    edited = {PACKAGE / file: text.replace(old, new).encode()}
    assert (identities._identity(TRAINING, edited) != identities._identity(TRAINING, {})) == retrains


def test_the_scorer_is_not_in_a_scanners_key_though_its_training_draws_samples():
    file, training = PACKAGE / "answers/reading.py", [Named("tsh.models.segmenter.training:train")]
    edited = {file: file.read_bytes().replace(b"scratch|make", b"scratch")}
    assert edited[file] != file.read_bytes()
    assert identities._identity(training, edited) == identities._identity(training, {})


def test_code_that_was_edited_after_it_was_loaded_is_refused(monkeypatch):
    file = PACKAGE / "models/language/flamingo.py"
    monkeypatch.setitem(identities._AS_LOADED, file, file.read_bytes() + b"# a comment\n")
    identity(*TRAINING)
    monkeypatch.setitem(identities._AS_LOADED, file, file.read_bytes().replace(b"mul_(0.2)", b"mul_(0.3)"))
    with pytest.raises(tsh.InputError, match="Restart the kernel"):
        identity(*TRAINING)


def test_a_class_from_a_cell_is_known_by_its_code_and_what_that_uses():
    source = "scale = 2\ndef helper(x):\n    return [v * scale for v in x]\nunused = 1\n"
    source += "class Mine:\n    prefix = 4\n    def forward(self, x, k=1):\n"
    source += "        super().__init__()\n        return helper(x)\n"

    def key(old="", new=""):
        names = {"__name__": "__main__"}
        exec(source.replace(old, new) if old else source, names)
        return identity(names["Mine"])

    prose = key("        super", '        """Words."""\n        # more\n        super')
    assert key() == key("unused = 1", "unused = 2") == prose
    edits = ("scale = 2", "scale = 3"), ("v * scale", "v + scale"), ("prefix = 4", "prefix = 5"), ("k=1", "k=2")
    assert len({key(), *(key(*edit) for edit in edits)}) == 5


def test_another_environments_packages_are_libraries(tmp_path):
    assert is_library(tmp_path / "env/site-packages/numpy/__init__.py") and not is_library(tmp_path / "mine.py")


def test_a_path_names_that_file_and_no_other(modules):
    run = run_in(modules, tasks=["existence"])
    (modules / "m").mkdir()
    for file in "my_model.py", "m/random.py":
        (modules / file).write_text(f"def answer(problems):\n    return [{file!r}] * len(problems)\n")
    assert set(run.ask("m/random.py:answer", run.bench).table.output) == {"m/random.py"}
    with pytest.raises(tsh.InputError, match="there is no file"):
        run.ask("no_such_folder/my_model.py:answer", run.bench)


def test_a_failure_is_wrong_and_is_asked_again(modules):
    run = run_in(modules, tasks=["existence"])
    (modules / "my_model.py").write_text("def answer(problems):\n    return [open('reply').read()] * len(problems)\n")
    assert run.score("mine", "my_model:answer").rows.status.str.startswith("failed: FileNotFound").all()
    (modules / "reply").write_text("No")
    assert set(run.score("mine", "my_model:answer").rows.status) == {"ok"}


def test_two_runs_share_a_model_and_only_what_training_uses_retrains_it(tmp_path, trainings):
    def fit(name, **overrides):
        run = replace(run_in(tmp_path, **overrides), name=name)
        return run.fit("flamingo", run.settings.flamingo)

    first = fit("one")
    for unrelated in {}, {"sizes": {"test": 3}}, {"flamingo": {"scoring": {"batch": 2}}}, {"oracle": {"longest": 5}}:
        assert fit("two", **unrelated).history == first.history
    assert len(trainings) == 1
    for related in {"seed": 1}, {"contexts": [5]}, {"flamingo": {"training": {"epochs": 2}}}:
        assert fit("one", **related).history != first.history
    assert fit("one").history == first.history and len(trainings) == 4
    assert len(tsh.evaluate(tsh.load_model(tmp_path / "build/two/models/flamingo"), first.bench)) == 16


@pytest.mark.slow
def test_files_with_the_same_ids_and_other_signals_or_another_seed_train_again(tmp_path, trainings):
    run = run_in(tmp_path, contexts=[2.56], tasks=["existence"])
    run.bench.export(tmp_path / "a")
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    for path in (tmp_path / "b").rglob("data.parquet"):
        table = pd.read_parquet(path)
        table.assign(x_axis=table.y_axis).to_parquet(path)
    reseeded = run_in(tmp_path, contexts=[2.56], tasks=["existence"], seed=1)
    for owner, files in (run, "a"), (run, "a"), (run, "b"), (reseeded, "b"):
        replace(owner, files=tmp_path / files).fit("flamingo", run.settings.flamingo)
    assert len(trainings) == 3


def test_from_refuses_people_that_it_learnt_from_and_reports_its_own_training(tmp_path, trainings):
    run = run_in(tmp_path)
    run.fit("flamingo", run.settings.flamingo)

    def borrow(**overrides):
        other = replace(run_in(tmp_path, **overrides), name="other", from_run="test")
        return other.score("flamingo", other.fit("flamingo", other.settings.flamingo), control=False).rows

    rows = borrow(sizes={"train": 50}, contexts=[5, 10], preset="hardened")
    assert list(rows.n_train) == [0, 10] * 2 and "trained at preset paper" in rows.model_size[0]
    with pytest.raises(tsh.InputError, match="whom this benchmark tests"):
        borrow(dataset_options={"participants": 27})
    with pytest.raises(tsh.InputError, match="another encoder"):
        borrow(flamingo={"encoder": {"patch": 5}})
    assert len(trainings) == 1


def test_results_of_other_settings_or_data_move_aside_at_the_first_write_and_none_is_lost(tmp_path):
    for name, people in ("first", 12), ("second", 6), ("third", 12):
        run = run_in(tmp_path, dataset_options={"participants": people})
        assert run.cohort and run.has("first") == (name == "second")  # reading moves nothing
        run.save(pd.DataFrame({"a": [1]}), name)
    assert [path.stem for path in sorted(tmp_path.rglob("*.csv"))] == ["first", "second", "third"]
    assert not run.has("second")


def test_the_gatherer_scores_a_function_as_it_is_now_and_make_leaves_out_rows_from_a_kernel(modules):
    run = replace(run_in(modules, tasks=["existence"]), model="my_model:answer")
    (modules / "my_model.py").write_text(MODEL)
    for reply, parsed in ("Yes", 1), ("Nay", 0):
        (modules / "helper.py").write_text(f"def reply():\n    return {reply!r}\n")
        assert set(gather(with_results(run), "retrieval").query("model == 'my_model:answer'").parsed) == {parsed}
    write_json(run.build / "stamps/03_tasks.json", {"files": {"figures/test/retrieval/baselines.csv": ""}})
    assert set(gather(replace(run, by_make=True), "retrieval").model) == {"chance", "blind", "solver"}


def test_a_module_that_a_computed_function_imports_is_read_as_it_is_now(modules):
    names = {"__name__": "__main__", "pd": pd}
    exec("def table():\n    import helper\n    return pd.DataFrame({'a': [helper.VALUE]})", names)
    sys.path.append(str(modules))
    for value in 1, 2:
        (modules / "helper.py").write_text(f"VALUE = {value}")
        assert run_in(modules).compute(names["table"]).a[0] == value


@pytest.mark.parametrize("name", ["table.parquet", "done"])
@pytest.mark.parametrize("damage", ["cut", "zeroed", "deleted"])
def test_damaged_work_is_done_again(tmp_path, name, damage):
    table = pd.DataFrame({"value": range(500)})
    Store(tmp_path).table({"work": "table"}, lambda: table)
    path = next(tmp_path.glob(f"*/{name}"))
    whole, half = path.read_bytes(), path.stat().st_size // 2
    path.unlink()
    if damage != "deleted":
        path.write_bytes(whole[:half] + (bytes(8) + whole[half + 8 :] if damage == "zeroed" else b""))
    assert Store(tmp_path).table({"work": "table"}, lambda: table + 1).equals(table + 1)
    assert Store(tmp_path).table({"work": "table"}, lambda: table + 2).equals(table + 1)


def test_a_predicted_timeline_is_shuffled_with_its_signal(tmp_path, monkeypatch):
    run = run_in(tmp_path)
    oracle = run.fit("oracle-untagged", run.settings.model("oracle-untagged"))
    timelines = {name: [Segment(name, 0, 1)] for name in run.bench.rows_of("test").id}

    def source_of_timeline(self, problems):
        sources = [self.timelines[problem.id][0].activity for problem in problems]
        assert all((run.bench[name].signal == one.signal).all() for name, one in zip(sources, problems, strict=True))
        return sources

    monkeypatch.setattr(type(oracle), "__call__", source_of_timeline)
    said = run.score("reader", replace(oracle, timelines=timelines)).predictions
    assert (said.output == said.id).groupby(said.model).mean().to_dict() == {"reader": 1, "reader-shuffled": 0}


def fitted_line(slope):
    return LinearRegression().fit([[0], [1]], [0, slope])


ALIKE = {
    "estimators": fitted_line,
    "generators": np.random.default_rng,
    "bound methods": lambda seed: np.random.default_rng(seed).random,
    "torch generators": lambda seed: torch.Generator().manual_seed(seed),
    "ufuncs": lambda which: (np.sin, np.cos)[which],
    "object arrays": lambda last: np.array(["a"] * 2000 + [str(last)], dtype=object),
    "kinds of number": lambda which: np.zeros(4, ("int64", "float64")[which]),
    "last digits": lambda last: pd.DataFrame({"a": [0.1 + last * 2e-17, 1e-20 * last]}),
    "series": lambda last: pd.Series(["a", str(last)], dtype="category"),
    "containers": lambda which: ([1, 2], (1, 2))[which],
    "layers": lambda rate: torch.nn.Dropout(rate / 2),
    "masks": lambda hidden: np.ma.array([1, 2], mask=[False, hidden]),
}


@pytest.mark.parametrize("make", ALIKE.values(), ids=ALIKE)
def test_objects_are_known_by_their_content_and_not_by_how_they_print(make):
    assert identity(make(0)) == identity(make(0)) != identity(make(1))


@pytest.mark.parametrize("value", [threading.Lock(), (number for number in [1])], ids=["lock", "generator"])
def test_what_has_no_content_to_read_is_refused(value):
    with pytest.raises(tsh.InputError, match="cannot be stored"):
        identity([value])


def test_random_numbers_are_drawn_as_if_there_were_no_store(tmp_path):
    draw = from_a_cell("def draw(rng):\n    return pd.DataFrame({'a': [rng.random()]})")["draw"]
    for _ in range(2):
        rng = np.random.default_rng(0)
        assert [Store(tmp_path).compute(draw, rng).a[0] for _ in range(2)] == list(np.random.default_rng(0).random(2))


@pytest.mark.parametrize(
    "reading",
    [
        "pd.read_csv('data/' + 'a.csv').a",
        "pq.read_table('data/a.parquet')['a']",  # which Python does not see being opened
        "[len(os.listdir('data')) - 1]",
    ],
)
def test_work_is_redone_when_a_file_that_it_read_changes_and_only_then(modules, reading):
    source = "def table():\n    open('calls', 'a').write('x')\n"
    source += f"    return pd.DataFrame({{'a': np.array({reading})}})"
    table = from_a_cell(source)["table"]
    (modules / "data").mkdir()
    for value in 1, 1, 2, 2:
        pd.DataFrame({"a": [value]}).to_csv("data/a.csv")
        pd.DataFrame({"a": [value]}).to_parquet("data/a.parquet")
        Path("data", "a.csv" if value == 1 else "more").touch()
        assert Store(modules / "store").compute(table).a[0] == value
    assert (modules / "calls").read_text() == "xx"


@pytest.mark.parametrize(("package", "retrains"), [("torch", True), ("tokenizers", True), ("typst", False)])
def test_the_versions_of_the_libraries_that_work_stands_on_are_in_its_key(monkeypatch, package, retrains):
    before, facts_of = identity(*TRAINING), libraries._facts_of
    monkeypatch.setattr(libraries, "_facts_of", lambda name: ("0", []) if name == package else facts_of(name))
    assert (identity(*TRAINING) != before) == retrains


def test_new_weights_behind_a_hub_id_train_again(bench, monkeypatch):
    def key(commit):
        monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_: f"snapshots/{commit}/config.json")
        return fitting.training_inputs(tsh.model_config("flamingo", "smoke", backbone="some/model"), bench, 0, {})

    assert key("a") == key("a") != key("b")


ENCODER = """
from safetensors.torch import load_file

class Mine(tsh.Bridge):
    prefix = 1

    def __init__(self, text_width, channels):
        super().__init__()
        self.layer = torch.nn.Linear(channels, text_width)
        self.register_buffer("level", load_file("level" + ".safetensors")["level"])

    def forward(self, signals, question, question_mask):
        gain = float(open("gain" + ".txt").read())
        return self.layer(torch.stack([gain * signal.mean(dim=0) + self.level for signal in signals]))[:, None]
"""


@pytest.mark.parametrize("door", ["fit", slow("train")])
def test_an_encoder_trains_again_when_a_file_that_it_reads_changes(modules, trainings, door):
    from safetensors.torch import save_file

    run = run_in(modules, contexts=[2.56], tasks=["existence"])
    config = run.settings.flamingo.changed(encoder={"architecture": from_a_cell(ENCODER)["Mine"]})
    for level, gain, expected in (0, 1, 1), (0, 1, 1), (1, 1, 2), (1, 2, 3):
        save_file({"level": torch.full((3,), float(level))}, "level.safetensors")
        Path("gain.txt").write_text(str(gain))
        run.fit("mine", config) if door == "fit" else tsh.train(config, run.bench, "mine")
        assert len(trainings) == expected


def test_a_function_is_asked_each_time_unless_it_names_the_files_that_it_reads(modules):
    run = run_in(modules, tasks=["existence"])
    helper = "def reply():\n    open('calls', 'a').write('x')\n    return open('word').read()"
    (modules / "helper.py").write_text(helper)
    for declared, calls in ("", 24), ("answer.reads = ['word']", 16):
        (modules / "my_model.py").write_text(MODEL + declared)
        (modules / "calls").write_text("")
        for word in "Yes", "No", "No":
            (modules / "word").write_text(word)
            assert set(run.ask("my_model:answer", run.bench).table.output) == {word}
        assert len((modules / "calls").read_text()) == calls


def test_an_edit_renews_a_module_and_those_that_import_it_and_no_other(modules):
    (modules / "my_model.py").write_text(MODEL)
    (modules / "bystander.py").write_text("class Thing: ...")
    (modules / "helper.py").write_text("def reply():\n    return 'Yes'")
    time.sleep(0.1)  # a file that was saved just now counts as edited
    thing = import_named("bystander:Thing")()
    assert import_named("my_model:answer")([1]) == ["Yes"]
    (modules / "helper.py").write_text("def reply():\n    return 'Nay'")
    assert import_named("my_model:answer")([1]) == ["Nay"]
    assert isinstance(thing, import_named("bystander:Thing"))


def test_reused_work_counts_once_and_that_which_was_just_done_not_at_all(tmp_path, monkeypatch):
    clock = itertools.count(step=30)
    monkeypatch.setattr("tsh.cache.store.time", SimpleNamespace(monotonic=lambda: next(clock)))
    Store(tmp_path).table({"made": "earlier"}, pd.DataFrame)
    store = Store(tmp_path)
    for made in "earlier", "now", "earlier", "now":
        store.table({"made": made}, pd.DataFrame)
    assert store.saved_seconds == 30


def test_a_checkpoint_that_the_store_has_no_copy_of_is_set_aside(tmp_path):
    run = run_in(tmp_path, contexts=[2.56], tasks=["existence"])
    folder = run.build / "models/flamingo"
    tsh.train(run.settings.flamingo, run.bench, folder, seed=1)
    weights = (folder / "model.safetensors").read_bytes()
    assert not run.is_fitted("flamingo", run.settings.flamingo)
    run.fit("flamingo", run.settings.flamingo)
    assert run.is_fitted("flamingo", run.settings.flamingo)
    assert [path.read_bytes() for path in folder.parent.glob("flamingo.*/model.safetensors")] == [weights]
