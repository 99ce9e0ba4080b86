"""The store redoes what a change reaches, and no more."""

import itertools
import json
import shutil
import sys
from dataclasses import replace
from types import SimpleNamespace

import pandas as pd
import pytest

import tsh
from tests.project import run_in
from tsh._files import digest, write_json
from tsh._imports import is_library
from tsh.benchmark.store import Benchmark
from tsh.cache.identity import Named, identity
from tsh.cache.sources import PACKAGE
from tsh.cache.store import stored, stored_table
from tsh.haystack.timeline import Segment
from tsh.models.language.examples import training_rows
from tsh.run import identity as identities
from tsh.run import journal
from tsh.run.gather import gather, with_results
from tsh.run.launch import Launcher

TRAINING = Named("tsh.models.language.training:train"), Named("tsh.models.language.flamingo:Flamingo"), Benchmark
MODEL = "from helper import reply\n\n\ndef answer(problems):\n    return [reply() for _ in problems]\n"


@pytest.fixture
def trainings(monkeypatch):
    """Trains in this process, which is quicker, and lists the names that were trained."""
    from tsh.models.language.training import main

    names = []
    monkeypatch.setattr(Launcher, "launch", lambda self, folder, config, name: (names.append(name), main(folder)))
    return names


@pytest.fixture
def modules(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield tmp_path
    for name in "helper", "my_model":
        sys.modules.pop(name, None)


def test_work_is_done_once_and_unfinished_work_is_taken_up_again(tmp_path):
    calls = []

    def work(folder):
        calls.append(folder)
        if len(calls) == 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        stored(tmp_path, {"seed": 1}, work)
    folders = [stored(tmp_path, {"seed": seed}, work) for seed in (1, 1, 2)]
    assert calls == [folders[0], folders[1], folders[2]] and folders[0] != folders[2]
    assert json.loads((folders[2] / "inputs.json").read_text()) == {"version": 1, "seed": 2}


@pytest.mark.parametrize(
    ("file", "old", "new", "retrains"),
    [
        ("models/flamingo.py", "mul_(0.2)", "mul_(0.3)", True),
        ("models/layers.py", "nn.GELU()", "nn.ReLU()", True),
        ("haystack/recipe.py", "_WIDEST_RAMP = 50", "_WIDEST_RAMP = 40", True),
        ("tasks/task.py", "Look for", "Seek", True),
        ("models/flamingo.py", "# a convolution with", "# the same as a convolution with", False),
        ("models/flamingo.py", "that is the bottleneck", "a bottleneck", False),
        ("models/itformer.py", "** 0.5", "** 0.4", False),
        ("benchmark/export.py", '"version": LAYOUT_VERSION', '"version": 2', False),
        ("answers/scoring.py", "MIN_IOU = 0.5", "MIN_IOU = 0.6", False),
        ("plots.py", "_COLUMNS = 400", "_COLUMNS = 500", False),
    ],
)
def test_only_code_that_training_reaches_is_in_its_key(file, old, new, retrains):
    text = (PACKAGE / file).read_text()
    assert old in text
    edited = {PACKAGE / file: text.replace(old, new).encode()}
    assert (identities._identity(TRAINING, edited) != identities._identity(TRAINING, {})) == retrains


def test_code_that_was_edited_after_it_was_loaded_is_refused(monkeypatch):
    file = PACKAGE / "models/flamingo.py"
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


def test_an_edit_to_a_model_or_to_what_it_imports_is_seen_without_a_restart(modules):
    run, replies = run_in(modules, tasks=["existence"]), []
    (modules / "my_model.py").write_text(MODEL + "    \n\nopen('loads', 'a').write('x')\n")
    for body in "return 'Yes'", "return 'Nay'", "return 'Nay'  # a comment":
        (modules / "helper.py").write_text(f"def reply():\n    open('calls', 'a').write('x')\n    {body}\n")
        replies += set(run.score("mine", "my_model:answer", control=False).predictions.output)
    assert replies == ["Yes", "Nay", "Nay"] and len((modules / "calls").read_text()) == 16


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
    with pytest.raises(tsh.InputError, match="whom this run tests"):
        borrow(dataset_options={"participants": 27})
    with pytest.raises(tsh.InputError, match="another encoder"):
        borrow(flamingo={"encoder": {"patch": 5}})
    assert len(trainings) == 1


def test_a_folder_that_an_earlier_release_left_is_used_or_set_aside(tmp_path, trainings):
    run = run_in(tmp_path)
    config, folder, bench = run.settings.flamingo, run.build / "models/flamingo", run.bench
    tsh.train(config, bench, folder)
    rows, settings = training_rows(bench, config), config.model_dump(exclude_unset=True)
    rationales = [
        bench[i].rationale for i in rows.query("split == 'train'").groupby(["task", "context_seconds"]).head(1).id
    ]
    dumped = config.model_dump(exclude={"scoring": True, "training": {"init"}}, exclude_unset=True)
    key = digest(dumped, bench.fingerprint(rows.id), rationales, None)
    write_json(folder / "job.json", {"key": key, "config": settings, "seed": 42, "benchmark": "../../samples"})
    assert run.fit("flamingo", config).status == "ok" and not trainings
    run.fit("flamingo", config.changed(training={"epochs": 2}))
    assert trainings and (folder.with_name(f"flamingo.{key}") / "model.safetensors").exists()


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


def test_deleted_samples_are_saved_again(tmp_path):
    for _ in range(2):
        assert len(run_in(tmp_path).bench)
        (tmp_path / "build/test/samples/benchmark.parquet").unlink()


@pytest.mark.parametrize("name", ["table.parquet", "done"])
@pytest.mark.parametrize("damage", ["cut", "zeroed", "deleted"])
def test_damaged_work_is_done_again(tmp_path, name, damage):
    table = pd.DataFrame({"value": range(500)})
    stored_table(tmp_path, {}, lambda: table)
    path = next(tmp_path.glob(f"*/{name}"))
    whole, half = path.read_bytes(), path.stat().st_size // 2
    path.unlink()
    if damage != "deleted":
        path.write_bytes(whole[:half] + (bytes(8) + whole[half + 8 :] if damage == "zeroed" else b""))
    assert stored_table(tmp_path, {}, lambda: table + 1).equals(table + 1)
    assert stored_table(tmp_path, {}, lambda: table + 2).equals(table + 1)


def test_the_journal_counts_stored_work_once_and_not_that_which_was_just_done(tmp_path, monkeypatch):
    clock = itertools.count(step=30)
    monkeypatch.setattr("tsh.cache.store.time", SimpleNamespace(monotonic=lambda: next(clock)))
    stored_table(tmp_path, {"made": "earlier"}, pd.DataFrame)
    monkeypatch.setenv(journal.JOURNAL, str(tmp_path / "journal"))
    for made in "earlier", "now", "earlier", "now":
        stored_table(tmp_path, {"made": made}, pd.DataFrame)
    assert journal.seconds_saved(tmp_path / "journal") == 30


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
