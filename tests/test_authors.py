"""The authors' layout, both ways."""

import json
import re
import shutil
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import tsh

COLUMNS = (
    "x_axis y_axis z_axis task_type context_length_samples background_pid recording_time_start recording_time_end "
    "question answer answer_type needles difficulty_config is_valid validation_notes"
)


@pytest.fixture(scope="module")
def exported(bench, tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    bench.export(folder, rationales=True)
    return folder


def as_the_authors(exported, folder, task, **changes):
    """One row of an export without what we add to it, and with some columns changed."""
    rows = pd.read_parquet(exported / "10s" / task / "test" / "data.parquet").drop(columns="rationale")
    configs = [{k: v for k, v in json.loads(text).items() if k != "tsh"} for text in rows.difficulty_config]
    chosen = changes.pop("where", {})
    index = next(i for i, config in enumerate(configs) if chosen.items() <= config.items())
    row = rows.iloc[[index]].assign(difficulty_config=json.dumps(configs[index]))
    (folder / "10s" / task / "test").mkdir(parents=True)
    row.assign(**changes).to_parquet(folder / "10s" / task / "test" / "data.parquet")
    return folder


@pytest.mark.parametrize("name", ["cohort", "slow_cohort", "short_bouts"])
def test_an_export_comes_back_whole(request, name, tmp_path, capsys):
    bench = tsh.generate(request.getfixturevalue(name), [2.56, 30], sizes={"train": 2, "test": 3}, preset="hardened")
    bench.export(tmp_path / "files", rationales=True)
    stated = float(re.search(r"about ([\d.]+) MB", capsys.readouterr().err)[1]) * 1e6
    assert stated / 10 < sum(path.stat().st_size for path in (tmp_path / "files").rglob("*.parquet")) < 2 * stated
    tsh.load_benchmark(tmp_path / "files").save(tmp_path / "index")
    files = tsh.load_benchmark(tmp_path / "index")
    assert files.misfits.empty and tsh.evaluate(tsh.solver(files), files).correct.all() and len(files) == len(bench)
    for ours in bench:
        read = files[ours.id]
        assert np.array_equal(read.signal, ours.signal) and read.problem.prompt == ours.problem.prompt
        assert (read.timeline, read.query, read.participants) == (ours.timeline, ours.query, ours.participants)
        assert tsh.score(ours.task, ours.answer, read.rationale, bench.cohort.activities).correct


def test_an_export_has_their_columns_and_their_clock(exported):
    rows = pq.read_table(exported / "2_56s/localization/val/data.parquet")
    assert (
        rows.column_names == [*COLUMNS.split(), "id", "prompt", "rationale"]
        and rows["x_axis"].type.value_type == "double"
    )
    assert all(
        re.fullmatch(r"From( [1-9]\d?:\d\d:\d\d\.\d{3} [AP]M( to|\.)){2}", a) for a in rows["answer"].to_pylist()
    )
    assert set(pd.read_parquet(exported / "10s/counting/test/data.parquet").answer) == set("12345")


def test_an_export_overwrites_nothing_and_needs_room(bench, exported, tmp_path, monkeypatch):
    with pytest.raises(tsh.InputError, match="not an empty folder"):
        bench.export(exported)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1000))
    with pytest.raises(tsh.InputError, match="is free"):
        bench.export(tmp_path / "files")
    assert not list(tmp_path.iterdir())


def test_no_signal_is_read_until_it_is_used(exported, empty_cache):
    files = tsh.load_benchmark(exported)
    assert not empty_cache.exists()
    assert files[0].signal.shape == (256, 3) and len(list(empty_cache.glob("signals/*"))) == 1


@pytest.mark.parametrize(
    ("task", "changes", "reason"),
    [
        ("ordering", {"question": "Did sleep precede walking?", "answer": "sleep"}, "yes-or-no"),
        ("multi_hop", {"where": {"direction": "before"}, "answer": "1:00:00.000 AM to 1:00:00.001 AM"}, "clock order"),
        ("counting", {"answer": "9"}, "another answer"),
    ],
)
def test_a_gold_answer_that_does_not_fit_is_reported_and_kept(exported, tmp_path, task, changes, reason):
    with pytest.warns(UserWarning, match=reason):
        files = tsh.load_benchmark(as_the_authors(exported, tmp_path, task, **changes))
    assert list(files.misfits.id) == list(files.table.id)
    assert tsh.evaluate(lambda problems: [changes["answer"]], files).correct.all()


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"needles": "[{"}, "row 1"), ({"answer": "some"}, "row 1"), ({"context_length_samples": 7}, "not 10 s")],
)
def test_a_bad_row_is_named(exported, tmp_path, changes, message):
    with pytest.raises(tsh.InputError, match=message):
        tsh.load_benchmark(as_the_authors(exported, tmp_path, "counting", **changes))


def test_no_wording_of_ours_is_taken_for_a_misfit(cohort, tmp_path):
    tsh.generate(cohort, [2.56], sizes={"test": 200}).export(tmp_path / "files")
    assert tsh.load_benchmark(tmp_path / "files").misfits.empty


def test_files_that_the_authors_generator_wrote(real_data):
    with pytest.warns(UserWarning, match="20 of 200"):
        files = tsh.load_benchmark(real_data / "authors-format")
    assert files.misfits.task.value_counts().to_dict() == {"ordering": 11, "multi_hop": 7, "comparison": 2}
    solved = tsh.evaluate(tsh.solver(files), files)
    assert set(solved.id[~solved.correct]) == set(files.misfits.query("task == 'multi_hop'").id)
    stored = pd.read_parquet(real_data / "authors-format/10s/counting/test/data.parquet").iloc[3]
    sample = files[files.table.query("task == 'counting' and context_seconds == 10").id.iloc[3]]
    assert np.array_equal(sample.signal[:, 1], stored.y_axis) and sample.question == stored.question
