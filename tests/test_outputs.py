"""Resuming an evaluation, outputs made elsewhere, paired tests and data loaders."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from uuid import uuid4

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

import tsh
from tests.project import slow


@pytest.fixture(scope="module")
def solved(bench):
    return tsh.evaluate(tsh.solver(bench), bench)


def test_an_interrupted_evaluation_goes_on_where_it_stopped(bench, solved, tmp_path):
    out, asked, solver = tmp_path / "new" / "outputs.jsonl", [], tsh.solver(bench)
    stopped = False

    def model(problems):
        nonlocal stopped
        if len(asked) >= 50 and not stopped:
            stopped = True
            raise KeyboardInterrupt
        asked.extend(problem.id for problem in problems)
        return solver(problems)

    with pytest.raises(KeyboardInterrupt):
        tsh.evaluate(model, bench, out=out)
    out.write_bytes(out.read_bytes()[:-9])  # killed in the middle of a line
    pd.testing.assert_frame_equal(tsh.evaluate(model, bench, out=out), solved)
    assert len(asked) == len(solved) + 1
    pd.testing.assert_frame_equal(tsh.score_outputs(out, bench), solved)


def test_a_failed_sample_is_asked_again(bench, solved, tmp_path):
    out = tmp_path / "outputs.jsonl"
    assert not tsh.evaluate(lambda problems: 1 / 0, bench, on_error="record", out=out).correct.any()
    assert tsh.evaluate(tsh.solver(bench), bench, out=out).correct.all() and tsh.score_outputs(out, bench).correct.all()


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.jsonl", '{"id": "s0", "output": "No"}\n', "another benchmark"),
        ("cut.jsonl", '{"id": "s0", "output": "No"}\n{"id": "s1", "outp', "another benchmark"),
        ("alone.jsonl", '{"id": "s1", "outp', "line 1"),
        ("notes.txt", "my notes", "line 1"),
        ("a.csv", "id,output\n", "JSON Lines"),
        ("b.jsonl", '{"id": "s0", "output": "", "error": "", "version": 99}\n', "format version 99"),
    ],
)
def test_out_refuses_a_file_that_is_not_its_own_and_leaves_it_whole(bench, tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(tsh.InputError, match=message):
        tsh.evaluate(tsh.solver(bench), bench, out=tmp_path / name)
    assert (tmp_path / name).read_text() == text


def test_out_refuses_another_programs_outputs_for_the_same_samples(bench, tmp_path):
    (out := tmp_path / "a.jsonl").write_text(text := json.dumps({"id": bench[0].id, "output": "No"}) + '\n{"id": "s')
    with pytest.raises(tsh.InputError, match="another program"):
        tsh.evaluate(tsh.solver(bench), bench, out=out)
    assert out.read_text() == text


def saying(word):
    return lambda problems: [word] * len(problems)


def by_table(table):
    return lambda problems: [str(table[0])] * len(problems)


class Counting:
    def __init__(self, word):
        self.word, self.calls, self.seen = word, 0, []

    def __call__(self, problems):
        self.calls += 1
        self.seen += problems
        return [self.word] * len(problems)


PAIRS = {
    "code": lambda bench: (lambda p: ["Yes"] * len(p), lambda p: ["No"] * len(p)),
    "closures": lambda bench: (saying("Yes"), saying("No")),
    "arrays": lambda bench: (by_table(np.ones(3)), by_table(np.zeros(3))),
    "partials": lambda bench: [partial(lambda p, word: [word] * len(p), word=word) for word in ("Yes", "No")],
    "objects": lambda bench: (Counting("Yes"), Counting("No")),
    "methods": lambda bench: (Counting("Yes").__call__, Counting("No").__call__),
    "baselines": lambda bench: (tsh.solver(bench), tsh.chance(bench)),
    "control": lambda bench: (saying("Yes"), tsh.shuffled(saying("Yes"), bench)),
}


@pytest.mark.parametrize("kind", PAIRS)
def test_a_model_resumes_its_own_outputs_and_is_refused_anothers(bench, tmp_path, kind):
    (one, other), out = PAIRS[kind](bench), tmp_path / "a.jsonl"
    first, written = tsh.evaluate(one, bench, "val", out=out), out.read_bytes()
    for same in one, PAIRS[kind](bench)[0]:
        assert tsh.evaluate(same, bench, "val", out=out).equals(first)
    with pytest.raises(tsh.InputError, match="output of the model") as refusal:
        tsh.evaluate(other, bench, "val", out=out)
    advised = str(refusal.value).rpartition("name=")[2].strip("'.")
    assert tsh.evaluate(other, bench, "val", out=out, name=advised).equals(first) and out.read_bytes() == written


def test_two_evaluations_into_one_file_take_turns(bench, tmp_path):
    solver = tsh.solver(bench)

    def wordy(problems):
        time.sleep(0.005)
        return [f"Thought {uuid4().hex}. {output}" for output in solver(problems)]

    with ThreadPoolExecutor(2) as threads:
        both = list(threads.map(lambda _: tsh.evaluate(wordy, bench, "val", out=tmp_path / "a.jsonl"), range(2)))
    assert both[0].equals(both[1]) and tsh.score_outputs(tmp_path / "a.jsonl", bench, "val").correct.all()


FORMS = {
    "plain.csv": lambda t: t.to_csv(index=False),
    "excel.CSV": lambda t: (
        "\ufeffMy model\r\n\r\n" + t.rename(columns=str.upper).to_csv(sep=";", lineterminator="\r\n")
    ),
    "tabs.tsv": lambda t: t[["output", "id"]].to_csv(sep="\t", index=False) + "\n\n",
    "lines.jsonl": lambda t: "\ufeff\n" + t.rename(columns=str.title).to_json(orient="records", lines=True),
}


@pytest.mark.parametrize("name", FORMS)
def test_outputs_are_joined_by_id_however_they_were_saved(bench, solved, tmp_path, name):
    table = (
        solved[["id", "output"]]
        .assign(output='I look; then, "think".\n\n' + solved.output)
        .sample(frac=1, random_state=0)
    )
    (tmp_path / name).write_bytes(FORMS[name](table).encode())
    scored = tsh.score_outputs(tmp_path / name, bench)
    assert list(scored.id) == list(solved.id) and scored.correct.all() and not any(scored.attrs.values())


def test_missing_repeated_and_unknown_ids_are_reported_and_never_help(bench, solved, tmp_path):
    rows, ids = solved[["id", "output"]].to_dict("records"), list(solved.id)
    rows = [*rows[1:], rows[1], {"id": ids[2], "output": "Answer: 99"}, {"id": "stray", "output": None}]
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    with pytest.warns(UserWarning, match="1 missing .* 2 repeated .* 1 unknown"):
        scored = tsh.score_outputs(tmp_path / "a.jsonl", bench)
    assert scored.attrs == {"missing": ids[:1], "repeated": ids[1:3], "unknown": ["stray"]}
    assert len(scored) == len(solved) and list(scored.id[~scored.correct]) == [ids[0], ids[2]]
    with pytest.raises(tsh.InputError, match="No id .* val split"):
        tsh.score_outputs(tmp_path / "a.jsonl", bench, "val")


def test_the_paired_test_is_mcnemars(bench, solved):
    a, b = (
        solved.assign(correct=np.random.default_rng(seed).random(len(solved)) < p) for seed, p in ((0, 0.6), (1, 0.5))
    )
    table = tsh.compare(a, b[::-1])
    only_a, only_b, pooled = (a.correct & ~b.correct).sum(), (b.correct & ~a.correct).sum(), table.iloc[-1]
    assert (pooled.task, pooled.n, len(table)) == ("all", 200, 21)
    assert pooled.p_value == pytest.approx(binomtest(only_a, only_a + only_b).pvalue)
    assert pooled.ci_low < pooled.difference == pytest.approx(a.correct.mean() - b.correct.mean())
    same = tsh.compare(a, a)
    assert set(same.p_value) == {1} and (same.ci_high > 0).all()
    with pytest.raises(tsh.InputError, match="same samples in both|repeat the sample"):
        tsh.compare(a, b[1:])


@pytest.mark.parametrize("start", ["fork", slow("spawn")])
def test_a_benchmark_goes_through_a_loader_with_workers(bench, start):
    from torch.utils.data import DataLoader

    options = {"batch_size": 8, "num_workers": 2, "multiprocessing_context": start}
    batches = list(DataLoader(bench.dataset("val", 10), **options))
    assert [i for batch in batches for i in batch["id"]] == list(
        bench.table.query("split == 'val' and context_seconds == 10").id
    )
    assert np.array_equal(batches[-1]["signal"][3], bench[batches[-1]["id"][3]].signal)
    if start == "fork":
        samples = [sample for batch in DataLoader(bench, collate_fn=list, **options) for sample in batch]
        assert [s.id for s in samples] == list(bench.table.id) and np.array_equal(samples[-1].signal, bench[-1].signal)
