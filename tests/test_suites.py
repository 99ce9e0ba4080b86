"""The named test sets, our outputs on them, and the leaderboard."""

import hashlib
import re

import pandas as pd
import pytest

import tsh
from tests.project import ROOT
from tsh.benchmark.suites import OUTPUTS

# Of each sample's id, question and answer. If one changes, the suite has changed, and that needs a new name.
PINNED = {"paper-1": (9000, "74a9fe7cec80be26"), "day-1": (2800, "9dde2904354d5acb")}


@pytest.fixture(scope="module")
def selfback(real_data, cache):
    return tsh.load_cohort("selfback", real_data / "selfback.zip")


@pytest.fixture(scope="module")
def day(selfback):
    return tsh.suite("day-1", selfback, contexts=[100])


def says_none(problems):
    return ["Answer: None"] * len(problems)


@pytest.mark.parametrize("name", tsh.SUITES)
def test_a_suite_never_changes_and_our_outputs_are_of_it(selfback, name):
    table = tsh.suite(name, selfback).table.set_index("id")
    text = table[["question", "answer"]].sort_index().to_csv(lineterminator="\n")
    assert (len(table), hashlib.sha256(text.encode()).hexdigest()[:16]) == PINNED[name]
    ours = tsh.results(name, "blind").set_index("id")
    assert ours.answer.sort_index().tolist() == table.answer.sort_index().tolist()


def test_training_samples_change_no_test_sample(selfback, day, tmp_path):
    more = tsh.suite("day-1", selfback, {"train": 40, "val": 2}, contexts=[100])
    assert more.rows_of("test").reset_index(drop=True).equals(day.table)
    assert not {*more.rows_of("train").question} & {*day.table.question}
    more.save(tmp_path)
    assert tsh.load_benchmark(tmp_path).name == "day-1"


def test_what_is_not_the_suite_is_refused(selfback, cohort):
    for arguments, cause in [
        (("day-1", cohort), r'load_cohort\("selfback"\)'),
        (("day-2", selfback), "paper-1, day-1"),
        (("day-1", selfback, {"test": 5}), "fixed"),
    ]:
        with pytest.raises(tsh.InputError, match=cause):
            tsh.suite(*arguments)
    with pytest.raises(tsh.InputError, match="has the lengths"):
        tsh.suite("day-1", selfback, contexts=[10])


def test_the_packaged_outputs_are_small_and_are_the_committed_runs():
    assert sum(path.stat().st_size for path in OUTPUTS.iterdir()) < 2e6
    committed = {"paper-1": ("retrieval", "flamingo-anchored"), "day-1": ("day", "scanner")}
    for name, (file, model) in committed.items():
        rows = pd.read_csv(ROOT / f"figures/laptop/{file}.csv").query("model == @model and status == 'ok'")
        rows = rows[rows.preset == rows.preset.iloc[0]].groupby(["task", "context_seconds"]).accuracy.mean()
        ours = tsh.summarize(tsh.results(name, model, every_seed=True)).set_index(["task", "context_seconds"])
        assert ours.accuracy[rows.index].tolist() == pytest.approx(rows.tolist(), abs=1e-5)


def test_our_outputs_score_as_they_are_stored(selfback):
    ours = tsh.results("day-1", "scanner")
    again = [tsh.score(r.task, r.answer, r.output, selfback.activities).correct for r in ours.itertuples()]
    assert again == ours.correct.tolist()


def test_a_leaderboard_sets_a_model_beside_ours(day):
    mine = tsh.evaluate(says_none, day)
    board = tsh.leaderboard(
        {"mine_1 & co": [mine, mine], "swapped": tsh.evaluate(tsh.swapped(says_none, day), day)}, day
    )
    rows = board.set_index("model")
    assert {"blind", "scanner", "scanner-shuffled", "scanner-swapped"} <= {*rows.index}
    assert rows.loc["mine_1 & co", ["seeds", "n", "accuracy"]].tolist() == [2, 1500, mine.correct.mean()]
    assert rows.tasks["swapped"] == 6 and {*board.suite} == {*mine.suite} == {*tsh.summarize(mine).suite} == {"day-1"}
    assert rows.blind["scanner"] == rows.accuracy["blind"] != rows.blind["swapped"]
    assert r"mine\_1 \& co" in board.to_latex(escape=True) and "| scanner " in board.to_markdown()
    ours = tsh.results("day-1", "scanner", every_seed=True).query("context_seconds == 100")
    assert tsh.compare(ours, mine).accuracy_a.iloc[-1] == pytest.approx(rows.accuracy["scanner"])


def test_a_leaderboard_refuses_a_flattering_row(day, bench):
    mine = tsh.evaluate(says_none, day)
    for models, cause in [
        ({"mine": mine[mine.correct]}, "lacks"),
        ({"mine": tsh.evaluate(says_none, bench)}, "from other samples"),
        ({"scanner": mine}, "name of one of our rows"),
    ]:
        with pytest.raises(tsh.InputError, match=cause):
            tsh.leaderboard(models, day)


@pytest.mark.slow
def test_the_docs_take_a_function_to_a_latex_table_in_15_lines(selfback, tmp_path, monkeypatch):
    section = (ROOT / "docs/benchmark.md").read_text().partition("## Named test sets")[2]
    program, further = re.findall(r"```python\n(.*?)```", section, re.DOTALL)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tsh, "load_cohort", lambda name: selfback)  # in place of the download
    exec((program + further).replace('"selfback"))', '"selfback"), contexts=[7200])'), {})
    table = (tmp_path / "table.tex").read_text()
    assert len(program.splitlines()) <= 15 and "mine & 7200 & 3 & 500" in table and "scanner-swapped" in table
