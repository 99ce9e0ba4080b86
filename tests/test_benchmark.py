import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import tsh
from tsh.benchmark import store


def test_a_sample_depends_on_nothing_but_its_own_name(cohort, bench):
    alone = tsh.generate(cohort, [10], ["state_query"], {"test": 3})
    for sample in alone:
        assert (sample.question, sample.answer) == (bench[sample.id].question, bench[sample.id].answer)
        assert np.array_equal(sample.signal, bench[sample.id].signal)


def test_hash_seed_and_time_zone_change_nothing(bench):
    code = (
        "import tsh; cohort = tsh.load_cohort(participants=12, hours=0.5);"
        "b = tsh.generate(cohort, [2.56, 10], sizes={'train': 20, 'val': 4, 'test': 10});"
        "print(b.fingerprint(b.table.id))"
    )
    for seed, zone in ("1", "Asia/Tokyo"), ("2", "America/Lima"):
        environment = os.environ | {"PYTHONHASHSEED": seed, "TZ": zone}
        printed = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
        assert printed.strip() == bench.fingerprint(bench.table.id)


def test_ids_differ_by_cohort_and_settings(cohort, slow_cohort):
    changes = [{}, {"seed": 1}, {"stitch": False}, {"difficulty": {"position": "end"}}, {"cohort": slow_cohort}]
    base = {"cohort": cohort, "contexts": [10], "tasks": ["existence"], "sizes": {"test": 1}}
    assert len({tsh.generate(**base | change).table.id[0] for change in changes}) == len(changes)


def test_a_saved_benchmark_opens_whole(cohort, tmp_path):
    bench = tsh.generate(cohort, [0.1, 5], sizes={"test": 2}, difficulty={"adjacency": 3})
    bench.save(tmp_path)
    loaded = tsh.load_benchmark(tmp_path)
    pd.testing.assert_frame_equal(loaded.table, bench.table)
    pd.testing.assert_frame_equal(loaded.infeasible, bench.infeasible)
    assert loaded.settings == bench.settings
    for old, new in zip(bench, loaded, strict=True):
        assert np.array_equal(old.signal, new.signal) and (old.start, old.rationale) == (new.start, new.rationale)


def test_loading_checks_the_cohort_and_both_versions(bench, slow_cohort, tmp_path, empty_cache, monkeypatch):
    with pytest.raises(tsh.InputError, match="holds no benchmark"):
        tsh.load_benchmark(tmp_path)
    bench.save(tmp_path)
    for other in None, slow_cohort:
        with pytest.raises(tsh.InputError, match=f'{bench.cohort.hash}.*load_cohort\\("simulated"'):
            tsh.load_benchmark(tmp_path, other)
    for version in "INSERTION_VERSION", "BENCHMARK_VERSION":
        with monkeypatch.context() as patch:
            patch.setattr(store, version, 99)
            bench.save(tmp_path)
        with pytest.raises(tsh.InputError, match="version 99"):
            tsh.load_benchmark(tmp_path, bench.cohort)


def test_a_cell_is_whole_or_listed(cohort):
    bench = tsh.generate(cohort, [0.12, 0.3], sizes={"test": 20})
    sizes = bench.table.groupby(["task", "context_seconds"]).size()
    assert set(sizes) == {20} and len(sizes) + len(bench.infeasible) == 20 and len(bench.infeasible)
    assert all(segment.stop > segment.start for sample in bench for segment in sample.timeline)
    with pytest.raises(tsh.InputError, match="No cell can be built"):
        tsh.generate(cohort, [0.01])


def test_stitching_happens_only_where_needed_and_can_be_forbidden(short_bouts):
    tasks, sizes = ["localization", "state_query"], {"train": 10}
    table = tsh.generate(short_bouts, [2.56, 600], tasks, sizes).table
    assert list(table.groupby(["task", "context_seconds"]).stitched.mean()) == [0, 1, 1, 1]
    assert (table.query("context_seconds == 600").repeated > 0.5).all()
    natural = tsh.generate(short_bouts, [2.56, 600], tasks, sizes, stitch=False)
    assert not natural.table.stitched.any() and len(natural.infeasible) == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"tasks": ["countng"]}, "existence, localization, counting"),
        ({"tasks": []}, "existence"),
        ({"contexts": [0]}, "contexts must be"),
        ({"contexts": [float("nan")]}, "contexts must be"),
        ({"contexts": [1e9]}, "86,400"),
        ({"contexts": "10"}, "contexts must be"),
        ({"sizes": {"validation": 1}}, "train, val, test"),
        ({"sizes": {"test": 10**9}}, "1,000,000"),
        ({"seed": "a"}, "seed must be"),
        ({"difficulty": {"postion": "end"}}, "position"),
        ({"difficulty": {"position": "late"}}, "beginning, middle, end"),
        ({"difficulty": {"duration": [2, 10]}}, "0.02 for 2%"),
        ({"difficulty": {"existence": {"bouts": 2}}}, "duration, distractors"),
    ],
)
def test_bad_settings_say_what_is_valid(cohort, arguments, message):
    with pytest.raises(tsh.InputError, match=message):
        tsh.generate(cohort, **arguments)


def test_saving_over_another_benchmark_is_refused(cohort, tmp_path):
    first, second = (tsh.generate(cohort, [10], ["counting"], {"test": 2}, seed) for seed in (0, 1))
    for _ in range(2):
        first.save(tmp_path)
    with pytest.raises(tsh.InputError, match="another benchmark"):
        second.save(tmp_path)
    assert tsh.load_benchmark(tmp_path).table.equals(first.table)


def test_an_export_starts_over_after_a_kill(cohort, tmp_path):
    (tmp_path / f".{tmp_path.name}.tsh-export/10s/counting/test").mkdir(parents=True)
    tsh.generate(cohort, [10], ["counting"], {"test": 2}).export(tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["10s", "README.txt", "metadata.json"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"sizes": dict.fromkeys(("train", "val", "test"), 10**6)}, "number of samples"),
        ({"preset": "natural", "difficulty": {"duration_seconds": (3, 10)}}, "no needles"),
        ({"preset": "natural", "difficulty": {"counting": {"position": "end"}}}, "no needles"),
    ],
)
def test_too_many_samples_and_settings_with_no_effect_are_refused(cohort, arguments, message):
    with pytest.raises(tsh.InputError, match=message):
        tsh.generate(cohort, **arguments)
