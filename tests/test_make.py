"""Whole runs, through make, in a copy of the project."""

import json
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import transformers
import yaml
from pypdf import PdfReader
from tokenizers import ByteLevelBPETokenizer

import tsh
from tests.files import capture24_rows, write_capture24, zipped
from tests.project import ROOT, copy_project, execute, files_in, make, run, slow
from tests.servers import serving
from tests.test_endpoint import body
from tsh.data.capture24 import ACTIVITIES
from tsh.make.notebooks import notebooks_in, read_source

MODELS = ["chance", "blind", "solver", "flamingo", "flamingo-shuffled", "itformer", "itformer-shuffled"]
MODELS += ["oracle", "oracle-untagged"]
MODELS += [f"{name}-anchored{end}" for name in ("flamingo", "itformer") for end in ("", "-shuffled")]
MODELS += ["segmenter", "segmenter-shuffled", "segmenter-lm", "segmenter-lm-shuffled"]
REFERENCE = (ROOT / "docs/reference.md").read_text()
MINE = ("PROFILE=smoke", "CONTEXTS=5 30", "RUN=mine")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return copy_project(tmp_path_factory.mktemp("a project"))


def notebooks_run(log):
    return [line.split("Running ")[1].split()[0] for line in log.splitlines() if "Running " in line]


@pytest.fixture(scope="module")
def smoke(project):
    make(project, "paper", *MINE)
    return project / "figures" / "mine"


def test_a_run_scores_every_model_at_the_lengths_asked_for(smoke):
    results = pd.read_csv(smoke / "retrieval.csv")
    assert list(results.model.unique()) == MODELS and set(results.context_seconds) == {5, 30}
    assert (
        len(results.query("preset == 'paper'")) == len(MODELS) * 20
        and set(results.status) == {"ok"}
        and set(results.n) == {4}
    )
    assert results.query("model == 'solver'").accuracy.min() == 1
    assert list(results.query("preset == 'hardened'").model) == ["segmenter"] * 20 + ["segmenter-shuffled"] * 20
    assert set(pd.read_csv(smoke / "insertion.csv").query("status == 'ok'").method) == {"paper", "seamless", "pasted"}
    assert json.loads((smoke / "run.json").read_text())["settings"]["contexts"] == [5, 30]


def test_a_claim_about_lengths_that_were_not_run_gets_no_verdict(smoke):
    claims = pd.read_csv(smoke / "claims.csv")
    assert set(claims.query("note == 'not run'").verdict) == {"cannot be told at this scale"}


def test_simulated_data_is_labelled_everywhere(project, smoke):
    assert [path.name for path in smoke.glob("*.svg") if "SIMULATED" not in path.read_text()] == ["cost.svg"]
    assert all("SIMULATED" in page.extract_text() for page in PdfReader(project / "paper" / "mine.pdf").pages)


def test_the_pages_link_to_each_other(project, smoke):
    pages = {path.name: path.read_text() for path in (project / "build/mine/html").iterdir()}
    assert set(re.findall(r'href="(\w+\.html)"', pages["index.html"])) == pages.keys()
    assert len(pages) == 1 + len(notebooks_in(project)) and 'href="03_tasks.html"' in pages["02_insertion.html"]
    assert 'href="../../../notebooks/../docs/bring-your-own.md#recordings"' in pages["01_data.html"]


@pytest.mark.slow
def test_only_what_changed_is_made_again(project, smoke):
    assert "up to date" in make(project, "paper", *MINE)
    weights = project / "build/mine/models/flamingo/model.safetensors"
    trained = weights.stat().st_mtime_ns
    with (project / "notebooks" / "05_flamingo.py").open("a") as source:
        source.write("#\n# More prose.\n")
    (smoke / "retrieval.csv").write_text("cut short")
    stored = set((project / "build/.store").iterdir())
    first, *after = notebooks_run(make(project, "paper", *MINE))
    assert first == "05_flamingo" and sorted(name[:2] for name in after) == ["11", "12", "13", "14"]
    with (project / "tsh/models/language/flamingo.py").open("a") as source:
        source.write("# A comment.\n")
    make(project, "05_flamingo", *MINE[:2], "RUN=another")
    assert weights.stat().st_mtime_ns == trained and set((project / "build/.store").iterdir()) == stored


@pytest.mark.slow
def test_the_drawing_cells_alone_make_every_figure_again_without_data_or_training(
    project, smoke, tmp_path, empty_cache
):
    drawn = shutil.copytree(
        smoke, copy_project(tmp_path) / "figures/mine", ignore=shutil.ignore_patterns("*.svg", "*.txt")
    )
    for name in notebooks_in(tmp_path):
        notebook = read_source(tmp_path, name)
        notebook.cells = [cell for cell in notebook.cells if {"parameters", "draw"} & {*cell.metadata.get("tags", ())}]
        execute(tmp_path, notebook, profile="smoke", contexts=[5, 30], run="mine")
    expected, found = files_in(smoke), files_in(drawn)
    assert [name for name in expected if found.get(name) != expected[name]] == ["run.json"]  # which has the times
    assert not (tmp_path / "build/.store").exists() and not empty_cache.exists()


def test_the_papers_errata_and_each_stage_of_the_curriculum(project, smoke):
    for figures in "24.7% and 78%", "22.0% and 68%", "25.6, 24.4, 24.4, 23.3, 25.0, 24.0", "69.2, 15.1, 15.8":
        assert figures in (smoke / "errata.csv").read_text()
    paths = (project / f"build/mine/models/classify-flamingo-{seconds}s/settings.json" for seconds in (2.56, 10))
    first, second = (json.loads(path.read_text())["config"] for path in paths)
    assert first["training"]["init"] is None and second["training"]["init"].endswith("flamingo-2.56s")
    assert (first["encoder"]["positions"], second["encoder"]["positions"]) == (8, 32)


@pytest.mark.slow
def test_an_edit_during_a_run_outdates_it_and_the_rerun_draws_the_same_bytes(tmp_path):
    project, drawn = copy_project(tmp_path), []
    with (project / "notebooks" / "03_tasks.py").open("a") as source:
        source.write('\n# %%\n(run.root / "tsh" / "edit.py").touch()\n')
    for _ in range(2):
        assert notebooks_run(make(project, "03_tasks", "PROFILE=smoke")) == ["03_tasks"]
        drawn.append(files_in(project / "figures/smoke") | {"run.json": "which holds the time that it took"})
    assert "figure01.svg" in drawn[0] and drawn[0] == drawn[1]
    assert "up to date" in make(project, "03_tasks", "PROFILE=smoke")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["paper", "CONTEXT=10"], "PROFILE DATASET DATA CONTEXTS"),
        (["papr"], "make paper"),
        (["paper", "DATASET=selfback", "DATA=$(shell touch oops) `touch oops`.zip"], "`touch oops`.zip does not exist"),
        (["16_your_signal", "PROFILE=laptop"], "needs ECG=path"),
        slow(["paper", "FROM=nowhere"], "FROM=nowhere has no flamingo"),
        (["paper", "MODEL=nowhere:answer"], "No module named 'nowhere'"),
        (["paper", "MODEL=json"], "must be like my_module:answer"),
        (["paper", "BENCHMARK=notebooks"], "holds no benchmark"),
    ],
)
def test_make_refuses_bad_input_before_any_work(project, arguments, message):
    assert message in make(project, *arguments, fails=True)
    assert not (project / "oops").exists()


def test_a_notebook_runs_alone_under_papermill_and_refuses_a_misspelling(project):
    command = sys.executable, "-m", "papermill", "notebooks/03_tasks.ipynb", "out.ipynb", "-y"
    assert "Unknown parameter 'context'" in run(project, *command, "context: [30]", fails=True)
    run(project, *command, "{profile: smoke, contexts: [30, 300], run: alone}")
    assert set(pd.read_parquet(project / "build/alone/samples/benchmark.parquet").context_seconds) == {30, 300}
    record = json.loads((project / "figures/alone/run.json").read_text())
    assert "figures/alone/table01.csv" in record["notebooks"]["03_tasks"]["files"] and record["dataset"]["hash"]
    assert re.search(r"saved [^<]*table01.csv[^<]* in figures/alone/", (project / "out.ipynb").read_text())


@pytest.mark.slow
def test_from_scores_checkpoints_at_new_lengths_without_training(project, smoke):
    make(project, "11_scaling", "PROFILE=smoke", "FROM=mine", "CONTEXTS=7", "RUN=again")
    results = pd.read_csv(project / "figures/again/retrieval.csv")
    assert set(results.context_seconds) == {7} and set(results.status) == {"ok"}
    assert not (project / "build/again/models").exists()


@pytest.mark.slow
def test_plan_measures_each_model(project):
    (project / "arm.yaml").write_text("anchored: {ablation: {arms: [whole]}}")
    printed = make(project, "plan", "PROFILE=smoke", "SETTINGS=arm.yaml")
    assert all(word in printed for word in ("itformer", "oracle-untagged", "RAM (GB)", "training (h)", "requests: 0"))
    assert all(row in printed for row in ("14: ablation", "15: arms", "15: scanners", "16: scanners"))


def write_backbone(folder, config):
    tokenizer = ByteLevelBPETokenizer()
    tokenizer.train_from_iterator([(ROOT / "notebooks" / "03_tasks.py").read_text()], 500, special_tokens=["<end>"])
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer._tokenizer, eos_token="<end>").save_pretrained(
        folder
    )
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    model = transformers.AutoModelForCausalLM.from_config(config(vocab_size=512, num_key_value_heads=1, **sizes))
    model.save_pretrained(folder)
    return str(folder)


@pytest.mark.slow
def test_the_full_profile_at_reduced_sizes_on_capture24_files(project, tmp_path, monkeypatch):
    runs = [run for activity in ACTIVITIES for run in ((activity, 1500), (None, 200))]
    data = zipped(write_capture24(tmp_path / "data", [capture24_rows(runs, seed) for seed in range(12)]))
    small = {"precision": "fp32", "training": {"epochs": 1}, "scoring": {"new_tokens": 4}}
    llama = small | {
        "backbone": write_backbone(tmp_path / "llama", transformers.LlamaConfig),
        "encoder": {"positions": 64, "depth": 1},
    }
    qwen = small | {
        "backbone": write_backbone(tmp_path / "qwen", transformers.Qwen2Config),
        "encoder": {"depth": 1, "fusion_width": 64},
    }

    def respond(request):
        asked = json.loads(request.rfile.read(int(request.headers["Content-Length"])))["messages"][1]["content"]
        reply = body("The wrist moves. Answer: " + asked[0]["text"].split("Correct answer: ")[1])
        return 200, {"Content-Type": "application/json"}, json.dumps(reply).encode()

    monkeypatch.setenv("OPENAI_API_KEY", "sk-not-a-real-key")
    with serving(respond) as url:
        settings = {"needs_gpu": False, "sizes": {"train": 1, "val": 1, "test": 2}, "endpoint": {"base_url": url}}
        settings |= {"insertion": {"train": 20, "test": 10}, "flamingo": llama, "oracle": llama, "itformer": qwen}
        few = {"train": 4, "val": 2, "test": 4}
        settings["classification"] = {"contexts": [2.56], "sizes": few, "flamingo": {"training": {"epochs": 1}}}
        settings |= {"segmenter": {"steps": 10, "batch": 2}, "audit_samples": 4}
        settings |= {"sweep": {"latents": []}, "cost": {"contexts": [2.56, 10]}}
        settings["length"] = {"scanner": {"steps": 10}, "scans": [[100, 2]]}
        settings["day"] = {"tests": [[100, 2]], "blind": {"train": 2, "val": 1}, "folds": [0]}
        settings["day"] |= {"paper_tests": [], "reader": {"encoder": {"judge_steps": 4}, "scoring": {"new_tokens": 4}}}
        taught = {"encoder": {"anchoring": {"frames": 16, "teaching_steps": 2}}}
        settings["anchored"] = {"flamingo": taught, "itformer": taught}
        settings["anchored"]["ablation"] = {"seconds": 10, "test": 2, "arms": ["no-timelines"]}
        (tmp_path / "small.yaml").write_text(yaml.safe_dump(settings))
        log = make(
            project,
            "paper",
            "PROFILE=full",
            f"DATA={data}",
            "CONTEXTS=5",
            f"SETTINGS={tmp_path}/small.yaml",
            "RUN=small",
        )
    assert "needs ECG=path" in log and "16_your_signal" not in notebooks_run(log)
    assert "Sending 20 requests" in log and "sk-not" not in log
    assert not any(b"sk-not" in path.read_bytes() for path in (project / "build").rglob("*") if path.is_file())
    results = pd.read_csv(project / "figures/small/retrieval.csv")
    assert list(results.model.unique()) == MODELS and set(results.status) == {"ok"}
    assert pd.read_csv(project / "figures/small/table03.csv").Published[0].count(",") == 2


@pytest.mark.slow
def test_a_paper_on_a_saved_cohort_of_one_channel_with_two_seeds(project, tmp_path):
    rng, people, names = np.random.default_rng(0), "abcdef", ("odd", "fast", "slow", "rare", "long", "deep")
    rows = [(person, 40 * i + 20, 40 * i + 32, name) for person in people for i, name in enumerate(2 * names)]
    tsh.make_cohort(
        {person: rng.normal(0, 1000, 500 * 50) for person in people},
        pd.DataFrame(rows, columns=["recording", "start", "stop", "activity"]),
        50,
        ["flow"],
        "ml/s",
        "airflow",
        regimes={"calm": ["rest", *names[:3]], "not": names[3:]},
        test_people=["a", "b"],
        background="rest",
        noun="event",
    ).save(tmp_path / "flow")
    (tmp_path / "flow.yaml").write_text("seeds: [0, 1]")
    variables = "DATASET=saved", f"DATA={tmp_path}/flow", f"SETTINGS={tmp_path}/flow.yaml", "RUN=flow"
    make(project, "paper", "PROFILE=smoke", *variables)
    assert {*pd.read_csv(project / "figures/flow/day.csv").query("model == 'scanner'").seed} == {0, 1}
    results = pd.read_csv(project / "figures/flow/retrieval.csv")
    assert list(results.query("status == 'ok'").model.unique()) == MODELS
    assert {*results.query("status == 'ok' and model not in @MODELS[:3]").seeds} == {2}
    assert all("ml/s" in (project / f"figures/flow/{name}.svg").read_text() for name in ("activities", "figure03"))
    assert "user-supplied" in (project / "figures/flow/natural.txt").read_text()
    assert "airflow data" in (project / "figures/flow/table11.csv").read_text()


def test_the_index_maps_every_figure_and_table_to_a_file_that_its_notebook_made(project, smoke):
    rows = re.findall(r"^\| (?:Figure|Table|Appendix).*\| `(\d\w+)` \| (.*) \|$", REFERENCE, re.MULTILINE)
    notebooks = json.loads((smoke / "run.json").read_text())["notebooks"]
    assert len(rows) == 6
    for notebook, names in rows:
        made = {Path(file).stem for file in notebooks[notebook]["files"]}
        assert set(re.findall(r"`(\w+)`", names)) <= made
    wanted = {f"Figure A{number}" for number in range(1, 13)} | {f"Table A{number}" for number in range(1, 12)}
    assert all((smoke / f"figure{number:02}.svg").stat().st_size for number in range(1, 13))
    assert all((smoke / f"table{number:02}.csv").stat().st_size for number in range(1, 12))
    text = " ".join(page.extract_text() for page in PdfReader(project / "paper/mine.pdf").pages)
    assert wanted <= set(re.findall(r"(?:Figure|Table) A\d+", " ".join(text.split())))


def test_every_classifier_is_scored(smoke):
    results = pd.read_csv(smoke / "classification.csv")
    assert list(results.model.unique()) == ["majority", "xgboost", "flamingo", "itformer"]
    assert set(results.status) == {"ok"} and set(pd.read_csv(smoke / "compression.csv").varied) == {"length", "latents"}


@pytest.mark.slow
def test_a_paper_of_baselines_alone_on_a_hardened_benchmark_with_narrow_needles(project, smoke):
    settings = "train: []\nsegment: []\ntasks: [counting]\ndifficulty: {duration: [0.05, 0.07]}\n"
    (project / "few.yaml").write_text(settings + "classification: {models: []}\nsweep: {latents: []}\n")
    name = re.search(
        r"paper/(\S+)\.pdf is", make(project, "paper", "PROFILE=smoke", "PRESET=hardened", "SETTINGS=few.yaml")
    )[1]
    results = pd.read_csv(project / "figures" / name / "retrieval.csv")
    assert list(results.model.unique()) == MODELS[:3] and set(results.preset) == {"hardened-custom"}


@pytest.mark.slow
def test_a_model_added_to_laptop_stands_beside_the_committed_rows_and_trains_none_of_ours(tmp_path, real_data):
    shutil.copytree(ROOT / "figures/laptop", copy_project(tmp_path) / "figures/laptop")
    (tmp_path / "mine.py").write_text("def answer(problems):\n    return ['No'] * len(problems)\n")
    before, variables = files_in(tmp_path / "figures/laptop"), ("MODEL=mine:answer", "RUN=added")
    log = make(tmp_path, "paper", "PROFILE=laptop", f"DATA={real_data}/selfback.zip", *variables)
    assert notebooks_run(log) == ["12_your_model", "11_scaling"] and not (tmp_path / "build/added/models").exists()
    rows, ours = (pd.read_csv(tmp_path / f"figures/{name}/retrieval.csv") for name in ("added", "laptop"))
    assert len(rows) == len(ours) + 120 and {*rows.model} - {*ours.model} == {"mine:answer", "mine:answer-shuffled"}
    assert files_in(tmp_path / "figures/laptop") == before
    assert "mine:answer" in " ".join(page.extract_text() for page in PdfReader(tmp_path / "paper/added.pdf").pages)
