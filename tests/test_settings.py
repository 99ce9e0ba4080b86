import ast
import json
import re

import nbformat
import pandas as pd
import pytest

import tsh
from tsh.report.checkpoints import check_ready
from tsh.report.pipeline import NOTEBOOKS, ON_FILES, read_source
from tsh.report.settings import PROFILES, load_settings
from tsh.report.study import PARAMETERS, ROOT, Study, open_study


@pytest.mark.parametrize("profile", PROFILES)
def test_a_standard_run_takes_its_profiles_name_and_an_experiment_does_not(profile):
    assert open_study(profile, data="anywhere.zip").name == profile
    experiments = [{"contexts": "7"}, {"contexts": "8"}, {"settings": {"seed": 1}}, {"from_run": "other"}]
    assert len({profile, *(open_study(profile, **changes).name for changes in experiments)}) == 5
    with pytest.raises(tsh.InputError, match="would overwrite"):
        open_study(profile, contexts="7", run=profile)


@pytest.mark.parametrize("contexts", ["2.56 10", "10, 2.56", "[2.56,10]", [2.56, "1e1"], ["2.56 10"]])
def test_contexts_as_people_type_them(contexts):
    assert load_settings("quick", contexts=contexts).contexts == [2.56, 10]


def test_a_settings_file_changes_only_what_it_names(tmp_path):
    (tmp_path / "mine.yaml").write_bytes("\ufeffflamingo:\r\n  training: {learning_rate: 1e-3}\r\n".encode())
    expected = load_settings("quick").model_dump()
    expected["flamingo"]["training"]["learning_rate"] = 0.001
    assert load_settings("quick", overrides=tmp_path / "mine.yaml").model_dump() == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"profile": "quik"}, "full, laptop, quick, smoke"),
        ({"dataset": "selfbak"}, "simulated, capture24, selfback"),
        ({"contexts": "2,56"}, "comma .* is ambiguous"),
        ({"contexts": "ten"}, "contexts must be"),
        ({"settings": {"sead": 1}}, "'sead'.* seed"),
        ({"settings": {"tasks": ["exist"]}}, "existence, localization"),
        ({"settings": {"train": ["flamigo"]}}, "flamingo, itformer"),
        ({"settings": {"oracle": {"training": {"epoch": 1}}}}, "oracle.training.*'epoch'.* epochs"),
        ({"settings": {"oracle": {"training": {"epochs": 0}}}}, "oracle.training.epochs"),
        ({"settings": {"flamingo": {"timeline": "tagged"}}}, "only a model named as an oracle"),
        ({"settings": "nowhere.yaml"}, "Cannot read"),
        ({"run": "../up"}, "cannot name a run"),
    ],
)
def test_a_misspelling_lists_the_valid_names(arguments, message):
    with pytest.raises(tsh.InputError, match=message):
        open_study(**arguments)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({}, "needs a CUDA GPU"),
        ({"needs_gpu": False}, "OPENAI_API_KEY"),
        ({"needs_gpu": False, "rationales": "template", "flamingo": {"backbone": "/no/such/folder"}}, "HF_TOKEN"),
    ],
)
def test_full_stops_at_its_start_for_what_it_lacks(tmp_path, monkeypatch, overrides, message):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.setattr("tsh.report.checkpoints.gpu_count", lambda: 0)
    with pytest.raises(tsh.InputError, match=message):
        settings = load_settings("full", overrides=overrides)
        check_ready(Study("full", "full", settings, root=tmp_path), {"flamingo": settings.flamingo})


def test_text_in_a_result_file_is_never_a_formula(tmp_path):
    study = Study("test", "smoke", load_settings("smoke"), root=tmp_path)
    study.save_table(pd.DataFrame({"name": ["=1+1", "walk"], "gain": [-0.5, 1]}), "table")
    assert (study.figures / "table.csv").read_text() == "name,gain\n'=1+1,-0.5\nwalk,1\n"


def test_every_notebook_is_in_the_pipeline():
    assert sorted(path.stem for path in (ROOT / "notebooks").glob("*.py")) == list(NOTEBOOKS)


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_a_committed_notebook_equals_its_source_and_has_the_parameters(name):
    source, committed = read_source(name), nbformat.read(ROOT / "notebooks" / f"{name}.ipynb", 4)
    assert [(c.cell_type, c.source) for c in committed.cells] == [(c.cell_type, c.source) for c in source.cells]
    for notebook in source, committed:
        (cell,) = [cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", ())]
        assert (
            tuple(line.targets[0].id for line in ast.parse(cell.source).body)
            == PARAMETERS[: None if name in ON_FILES else -1]
        )
    assert not re.search(r'"stderr"|"error"|/(home|tmp|root|work|Users)/\w+/', json.dumps(committed))
