"""A stored file that is cut, deleted or partly overwritten gives the right result or an InputError."""

import json
import shutil

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import tsh
from tests.files import own_rows
from tsh.benchmark.authors.reading import open_files
from tsh.data import ingest
from tsh.run.results import Results, write_parquet

TINY = {"participants": 3, "hours": 0.05, "rate": 20}


def damages(whole, rng, zeroes):
    yield None
    for size in 0, *rng.integers(1, len(whole), 2), len(whole) - 2:
        yield whole[:size]
    for start in rng.integers(0, len(whole), 6) if zeroes else ():
        stop = min(start + rng.choice([4, 64, len(whole) // 2]), len(whole))
        yield whole[:start] + bytes(stop - start) + whole[stop:]


def refusals(folder, read, pattern="*.*"):
    """Damage each file in turn. `read` must give what it gave before, or raise an InputError; those are returned."""
    right, rng, errors = read(), np.random.default_rng(0), []
    files = {path: path.read_bytes() for path in sorted(folder.rglob(pattern)) if path.is_file()}
    assert files
    for path, whole in files.items():
        for damaged in damages(whole, rng, zeroes=path.name != "signal.f32"):
            path.unlink() if damaged is None else path.write_bytes(damaged)
            try:
                assert read() == right, path
            except tsh.InputError as error:
                errors.append(str(error))
            path.write_bytes(whole)
    return errors


def named(folder, errors):
    return errors and all(str(folder) in error for error in errors)


def content(bench):
    return bench.settings["preset"], [(s.id, s.question, s.answer, s.timeline, s.signal.tobytes()) for s in bench]


@pytest.fixture(scope="module")
def small(slow_cohort):
    return tsh.generate(slow_cohort, [10], ["counting"], {"val": 2, "test": 3}, preset="hardened")


@pytest.mark.parametrize("name", ["simulated", "csv"])
def test_a_damaged_cohort_is_built_again(name, empty_cache, tmp_path):
    own_rows(rows=20).to_csv(tmp_path / "rows.csv", index=False)

    def read():
        cohort = tsh.load_cohort(name, tmp_path / "rows.csv") if name == "csv" else tsh.load_cohort(**TINY)
        return cohort.hash, cohort.bouts.to_csv(), cohort.signal.tobytes()

    assert not refusals(empty_cache, read)


def test_a_benchmark_does_not_open_on_a_damaged_cohort(empty_cache, tmp_path):
    tsh.generate(tsh.load_cohort(**TINY), [10], ["existence"], {"test": 2}).save(tmp_path / "saved")
    errors = refusals(empty_cache, lambda: content(tsh.load_benchmark(tmp_path / "saved")))
    assert errors and all("no whole copy" in error for error in errors)


@pytest.mark.parametrize("left", [None, 1000, "zeros"])
def test_an_ingest_that_filled_the_disk_trusts_only_what_is_still_there(left, empty_cache, tmp_path, monkeypatch):
    def until_full(recording, source, out, row, append=ingest._append):
        if recording is source.recordings[-1]:
            raise OSError("No space left on device")
        return append(recording, source, out, row)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(ingest, "_append", until_full)
        tsh.load_cohort(**TINY)
    (half,) = empty_cache.rglob("signal.*")
    whole = half.read_bytes()
    half.unlink() if left is None else half.write_bytes(bytes(len(whole)) if left == "zeros" else whole[:left])
    resumed = tsh.load_cohort(**TINY)
    monkeypatch.setenv("TSH_CACHE", str(tmp_path / "other"))
    assert np.array_equal(resumed.signal, tsh.load_cohort(**TINY).signal)


def test_a_damaged_benchmark_is_refused(small, tmp_path):
    small.save(tmp_path)
    assert named(tmp_path, refusals(tmp_path, lambda: content(tsh.load_benchmark(tmp_path, small.cohort))))


@pytest.mark.parametrize("changed", ["answer", "setting", "column's name"])
def test_a_change_that_parquets_own_checksums_miss_is_refused(small, tmp_path, changed):
    small.save(tmp_path)
    pq.write_table(table := pq.read_table(path := tmp_path / "benchmark.parquet"), path)
    assert content(tsh.load_benchmark(tmp_path, small.cohort)) == content(small)
    metadata = table.schema.metadata
    if changed == "answer":
        table = table.set_column(table.column_names.index("answer"), "answer", [["9"] * len(table)])
    elif changed == "setting":
        metadata[b"tsh"] = metadata[b"tsh"].replace(b'"seed": ', b'"seed": 1')
    else:
        table = table.rename_columns({"question": "answer", "answer": "question"})
    pq.write_table(table.replace_schema_metadata(metadata), path)
    with pytest.raises(tsh.InputError, match="does not match its checksum"):
        tsh.load_benchmark(tmp_path, small.cohort)


def test_a_damaged_export_is_refused_and_its_cached_signals_are_built_again(small, tmp_path, empty_cache):
    small.export(folder := tmp_path / "export")

    def read():
        files = tsh.load_benchmark(folder)
        return content(files), files.fingerprint(files.table.id)

    read()
    assert not refusals(empty_cache, read)
    assert named(folder, refusals(folder, lambda: content(tsh.load_benchmark(folder))))


def test_a_damaged_checkpoint_is_refused(tmp_path):
    import torch

    from tsh.models.checkpoint import read_checkpoint, write_checkpoint

    def read():
        _, settings, weights = read_checkpoint(tmp_path)
        return settings, weights["layer"].tolist()

    write_checkpoint(tmp_path, {"layer": torch.arange(1.0, 500)}, {"config": {"width": 64}})
    assert (tmp_path / "model.safetensors").stat().st_mode == (tmp_path / "settings.json").stat().st_mode
    assert named(tmp_path, refusals(tmp_path, read))


def test_damaged_predictions_are_refused(small, tmp_path):
    write_parquet(predictions := tsh.evaluate(tsh.solver(small), small), tmp_path / "solver.parquet")
    pd.testing.assert_frame_equal(Results(tmp_path).read("solver"), predictions)
    errors = refusals(tmp_path, lambda: Results(tmp_path).read("solver").to_csv())
    assert errors and all("solver" in error for error in errors)


def test_damaged_outputs_are_asked_for_again_or_refused(small, tmp_path):
    def read():
        return tsh.evaluate(tsh.solver(small), small, out=tmp_path / "outputs.jsonl").to_csv()

    assert named(tmp_path, refusals(tmp_path, read))
    path = tmp_path / "outputs.jsonl"
    path.write_text(path.read_text().replace('"output": "', '"output": "1', 1))
    with pytest.raises(tsh.InputError, match="line 1 is damaged"):
        read()


def test_old_questions_are_never_joined_to_a_new_export(small, tmp_path):
    small.export(folder := tmp_path / "export")
    (opened := tsh.load_benchmark(folder)).save(tmp_path / "index")
    shutil.rmtree(folder)
    tsh.generate(small.cohort, [10], ["counting"], {"val": 2, "test": 3}, seed=1).export(folder)
    for read in lambda: opened[0].signal, lambda: tsh.load_benchmark(tmp_path / "index"):
        with pytest.raises(tsh.InputError, match="changed since"):
            read()


def test_an_export_that_repeats_a_sample_is_refused(small, tmp_path):
    small.export(tmp_path)
    shutil.copytree(tmp_path / "10s/counting/test", tmp_path / "10s/counting/train")
    with pytest.raises(tsh.InputError, match="repeats the sample"):
        tsh.load_benchmark(tmp_path)


def test_save_overwrites_only_its_own_file(small, tmp_path):
    for _ in range(2):
        small.save(tmp_path / "ours")
    pd.DataFrame({"mine": [1]}).to_parquet(theirs := tmp_path / "benchmark.parquet")
    for folder, cause in (tmp_path, "another benchmark, or other data"), (theirs, "a file is in the way"):
        with pytest.raises(tsh.InputError, match=cause):
            small.save(folder)
    assert list(pd.read_parquet(theirs)) == ["mine"]


def test_a_saved_benchmark_is_told_how_to_become_an_export(small, tmp_path):
    small.save(tmp_path)
    with pytest.raises(tsh.InputError, match=r"holds no signals.*\.export\("):
        open_files(tmp_path)


@pytest.mark.parametrize("name", [".", "../link"])
def test_an_export_goes_into_the_current_folder_or_through_a_link(small, name, tmp_path, monkeypatch):
    (tmp_path / "empty").mkdir()
    (tmp_path / "link").symlink_to(tmp_path / "empty")
    monkeypatch.chdir(tmp_path / "empty")
    small.export(name)
    assert len(tsh.load_benchmark(".")) == len(small) and (tmp_path / "link").is_symlink()


@pytest.mark.parametrize(
    "odd", [{"stitch": "false"}, {"tasks": None}, {"difficulty": ["end"]}, {"cohort": "simulated"}], ids=str
)
def test_an_odd_argument_of_generate_is_named(slow_cohort, odd):
    with pytest.raises(tsh.InputError, match=f"^{min(odd)} must be"):
        tsh.generate(**{"cohort": slow_cohort, "contexts": [10], "sizes": {"test": 1}} | odd)


@pytest.mark.parametrize(
    "model", [lambda problems: {p.id: "1" for p in problems}, lambda problems: {p.id for p in problems}, "models/mine"]
)
def test_what_is_no_model_is_refused_even_when_errors_are_recorded(small, model):
    with pytest.raises(tsh.InputError, match="model must"):
        tsh.evaluate(model, small, on_error="record")


def test_half_a_character_is_scored_and_saved(small, tmp_path):
    def model(problems):
        return [f"\ud83d\nAnswer: {small[problem.id].answer}" for problem in problems]

    predictions = tsh.evaluate(model, small, out=tmp_path / "outputs.jsonl")
    predictions.to_parquet(tmp_path / "predictions.parquet")
    assert predictions.correct.all() and tsh.score_outputs(tmp_path / "outputs.jsonl", small).correct.all()


def test_outputs_in_another_encoding_are_refused_until_it_is_named(small, tmp_path):
    lines = [json.dumps({"id": s.id, "output": f"Café. Answer: {s.answer}"}, ensure_ascii=False) for s in small]
    (path := tmp_path / "outputs.jsonl").write_text("\n".join(lines[-3:]), encoding="cp1252")
    with pytest.raises(tsh.InputError, match="encoding"):
        tsh.score_outputs(path, small)
    assert tsh.score_outputs(path, small, encoding="cp1252").output.str.startswith("Café").all()


def test_outputs_that_conflict_count_as_wrong_when_resuming_too(small, tmp_path):
    first = small[small.rows_of("test").id.iloc[0]]
    line = {"id": first.id, "error": "", "version": 1}
    lines = (json.dumps(line | {"output": output}) + "\n" for output in ("99", first.answer))
    (tmp_path / "outputs.jsonl").write_text("".join(lines))
    assert list(tsh.evaluate(tsh.solver(small), small, out=tmp_path / "outputs.jsonl").correct) == [False, True, True]


def test_repeated_or_unfilled_predictions_are_refused(small):
    solved = tsh.evaluate(tsh.solver(small), small)
    odd = {"repeat the sample": pd.concat([solved, solved]), "nan.* as correct": solved.assign(correct=[1, np.nan, 0])}
    for cause, predictions in odd.items():
        for use in tsh.summarize, lambda predictions: tsh.compare(solved, predictions):
            with pytest.raises(tsh.InputError, match=cause):
                use(predictions)
