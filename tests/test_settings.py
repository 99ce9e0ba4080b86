import pandas as pd
import pytest

import tsh
from tests.project import ROOT, copy_project, run_in
from tsh.make.jobs import make
from tsh.make.notebooks import needed
from tsh.make.plan import print_plan
from tsh.run import Run, open_run
from tsh.run.settings import PROFILES, load_settings


@pytest.mark.parametrize("profile", PROFILES)
def test_a_standard_run_takes_its_profiles_name_and_an_experiment_does_not(profile):
    assert open_run(profile, data="anywhere.zip").name == profile
    experiments = [{"contexts": "7"}, {"contexts": "8"}, {"settings": {"seed": 1}}, {"from_run": "other"}]
    assert len({profile, *(open_run(profile, **changes).name for changes in experiments)}) == 5
    with pytest.raises(tsh.InputError, match="would overwrite"):
        open_run(profile, contexts="7", run=profile)


@pytest.mark.parametrize("contexts", ["2.56 10", "10, 2.56", "[2.56,10]", [2.56, "1e1"], ["2.56 10"]])
def test_contexts_as_people_type_them(contexts):
    assert load_settings("quick", contexts=contexts).contexts == [2.56, 10]


def test_a_settings_file_changes_only_what_it_names(tmp_path):
    (tmp_path / "mine.yaml").write_bytes("\ufeffflamingo:\r\n  training: {learning_rate: 1e-3}\r\n".encode())
    expected = load_settings("quick").model_dump()
    expected["flamingo"]["training"]["learning_rate"] = 0.001
    assert load_settings("quick", overrides=tmp_path / "mine.yaml").model_dump() == expected


@pytest.mark.parametrize("text", ["seed: 1\nseed: 2", "flamingo: {training: {epochs: 1,\n epochs: 2}}"])
def test_a_repeated_key_is_refused(tmp_path, text):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(tsh.InputError, match="is in line 1 and in line 2"):
        load_settings("quick", overrides=tmp_path / "mine.yaml")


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
        ({"settings": {"flamingo": {"encoder": {"architecture": "a:B"}}}}, "keeps its architecture"),
        ({"settings": {"models": {"blind": {"function": "a:b"}}}}, "no name of ours"),
        ({"settings": {"models": {"mine": {"encoder": {}}}}}, "like: flamingo"),
        (
            {"settings": {"models": {"mine": {"like": "flamingo", "timeline": "tagged"}}}},
            "only a model named as an oracle",
        ),
        ({"run": "../up"}, "cannot name a run"),
    ],
)
def test_a_misspelling_lists_the_valid_names(arguments, message):
    with pytest.raises(tsh.InputError, match=message):
        open_run(**arguments)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({}, "needs a CUDA GPU"),
        ({"needs_gpu": False, "flamingo": {"backbone": "builtin"}}, "OPENAI_API_KEY"),
        ({"needs_gpu": False, "rationales": "template", "flamingo": {"backbone": "/no/such/folder"}}, "HF_TOKEN"),
    ],
)
def test_full_stops_at_its_start_for_what_it_lacks(tmp_path, monkeypatch, overrides, message):
    small = {"dataset": "simulated", "dataset_options": {"participants": 12, "hours": 0.5}, "contexts": [5]}
    small |= {"sizes": {"train": 1, "val": 1, "test": 1}, "train": ["flamingo"]}
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.setattr("tsh.models.devices.gpu_count", lambda: 0)
    copy_project(tmp_path)
    with pytest.raises(tsh.InputError, match=message):
        make(Run("full", "full", load_settings("full", overrides=small | overrides), tmp_path), "05_flamingo")


def test_a_plan_without_a_gpu_stops_before_it_loads_the_data(tmp_path, monkeypatch):
    monkeypatch.setattr("tsh.models.devices.gpu_count", lambda: 0)
    monkeypatch.setattr(Run, "cohort", property(lambda run: pytest.fail("The data was loaded.")))
    with pytest.raises(tsh.InputError, match="needs a CUDA GPU"):
        print_plan(Run("full", "full", load_settings("full"), ROOT))


def test_text_in_a_result_file_is_never_a_formula_and_reads_back_as_it_was(tmp_path):
    run = run_in(tmp_path)
    run.save(pd.DataFrame({"activity": ["=1+1", "NA", "007"], "gain": [-0.5, 1, 2]}), "table")
    assert (tmp_path / "figures/test/table.csv").read_text() == "activity,gain\n'=1+1,-0.5\nNA,1\n007,2\n"
    assert list(run.read("table").activity) == ["=1+1", "NA", "007"]


def test_the_gatherer_runs_last_and_alone_for_the_committed_run():
    quick, laptop = (Run(name, name, load_settings(name), ROOT) for name in ("quick", "laptop"))
    assert needed(quick, "paper")[-1] == needed(quick, "11_scaling")[-1] == "11_scaling"
    assert "12_your_model" in needed(quick, "11_scaling") and needed(laptop, "11_scaling") == ["11_scaling"]
