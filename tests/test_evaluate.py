from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import tsh
from tsh.analysis.retrieval import result_rows, signal_gain, task_means


def test_the_solver_is_always_right(bench):
    predictions = tsh.evaluate(tsh.solver(bench), bench, batch_size=3)
    assert list(predictions.id) == list(bench.table.query("split == 'test'").id)
    assert predictions.correct.all()


def test_a_problem_holds_nothing_that_gives_the_answer_away(bench):
    seen = []
    tsh.evaluate(lambda problems: [seen.append(problem) or "" for problem in problems], bench, "val")
    public = {"id", "signal", "rate", "start", "question", "activities"}
    assert set(vars(seen[0])) == public | {"_sensor", "_wording", "_tested", "_hint"}
    assert len({problem._tested for problem in seen}) == 1 and seen[0]._wording == seen[0].question
    assert seen[0].question in seen[0].prompt and f"{seen[0].start:%I:%M:%S:%f}"[:-3] in seen[0].prompt


def test_errors_pass_through_or_count_as_wrong(bench):
    bad, solver = bench.table.query("split == 'test'").id.iloc[3], tsh.solver(bench)

    def model(problems):
        if any(problem.id == bad for problem in problems):
            raise KeyError("boom")
        return solver(problems)

    with pytest.raises(KeyError):
        tsh.evaluate(model, bench)
    predictions = tsh.evaluate(model, bench, on_error="record")
    assert predictions[~predictions.correct][["id", "error"]].values.tolist() == [[bad, "KeyError: 'boom'"]]
    assert set(tsh.summarize(predictions).n) == {10}


@pytest.mark.parametrize("model", [lambda p: "Yes", lambda p: ["Yes"], lambda p: [None] * len(p), lambda p: None])
def test_a_model_must_answer_each_problem_with_a_string(bench, model):
    with pytest.raises(tsh.InputError, match="as many strings"):
        tsh.evaluate(model, bench)


def test_intervals_are_wilsons():
    right = np.arange(150) < 75
    cell = pd.DataFrame({"task": "existence", "context_seconds": 1, "parsed": True, "correct": right, "lenient": right})
    summary = tsh.summarize(cell.assign(iou=np.nan))
    assert summary[["n", "accuracy", "ci_low", "ci_high"]].values[0] == pytest.approx(
        [150, 0.5, 0.421, 0.579], abs=1e-3
    )


def test_chance_guesses_and_blind_learns_without_the_signal(cohort):
    bench = tsh.generate(cohort, [2.56], sizes={"train": 200, "val": 50, "test": 200})
    chance = tsh.summarize(tsh.evaluate(tsh.chance(bench), bench)).set_index("task")
    assert (chance.parsed == 1).all() and chance.accuracy.localization < 0.08
    assert list(chance.accuracy[["existence", "counting", "antecedent"]]) == pytest.approx([0.5, 0.2, 0.1], abs=0.08)
    blind = tsh.blind(bench)
    predictions = tsh.evaluate(blind, bench)
    accuracy = predictions.groupby("task").correct.mean()
    assert accuracy.anomaly_localization == 0.5 and accuracy.comparison > chance.accuracy.comparison + 0.05
    blanked = tsh.evaluate(lambda problems: blind([replace(p, signal=0 * p.signal) for p in problems]), bench)
    assert list(blanked.output) == list(predictions.output)


def test_shuffling_takes_away_what_a_model_read_from_the_signal(bench):
    test = bench.table.query("split == 'test'")
    by_signal = {bench[i].signal.tobytes(): i for i in test.id}

    def reader(problems):
        return [bench[p.id].answer if by_signal[p.signal.tobytes()] == p.id else "" for p in problems]

    models = {"mine": reader, "mine-shuffled": tsh.shuffled(reader, bench)}
    predictions = pd.concat(tsh.evaluate(model, bench).assign(model=name) for name, model in models.items())
    assert list(signal_gain(predictions, "mine").gain) == [1, 1]


def test_a_cell_without_samples_has_a_status_and_no_number(cohort):
    bench = tsh.generate(cohort, [0.12, 5], sizes={"test": 2})
    results = result_rows("solver", bench, tsh.evaluate(tsh.solver(bench), bench), {})
    assert len(results) == 20 and list(results.accuracy.isna()) == list(results.status.str.startswith("infeasible"))
    assert list(task_means(results).context_seconds) == [5]


def test_without_regimes_the_mean_is_over_the_other_eight_tasks(cohort):
    bench = tsh.generate(replace(cohort, regimes={}), [10], sizes={"test": 2})
    means = task_means(result_rows("solver", bench, tsh.evaluate(tsh.solver(bench), bench), {}))
    assert means[["n", "accuracy"]].to_numpy().tolist() == [[16, 1]]
