# %% [markdown]
# # 13. The authors' files
#
# Can our models run on the authors' samples, and their code on ours?
#
# The authors' generator writes every signal out in full, in a Parquet file for each length, task and split. We read
# that layout and we write it. If `benchmark` names such a folder, this notebook gives Table 2 and Figure 2b for it.
# Otherwise it exports a few samples of this run, and reads them back.
#
# *Running time on two cores: under a minute.*

# %% tags=["parameters"]
profile = "quick"  # smoke, quick, laptop or full
dataset = None  # simulated, selfback, capture24, wisdm or csv; None keeps the profile's
data = None  # its zip, folder or file
contexts = None  # seconds, such as [30, 300]
settings = None  # a YAML file that overrides the profile
from_run = None  # score that run's checkpoints, and train nothing
run = None  # names the output folders
preset = None  # paper or hardened
model = None  # a model of your own, as module:callable
benchmark = None  # a folder in the authors' layout, in place of generated samples

# %%
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

import tsh
from tsh.report import findings, result_plots, tables
from tsh.report.results import paper_results
from tsh.report.study import open_study
from tsh.report.style import show

study = open_study(profile, dataset, data, contexts, settings, from_run, run, preset, model, benchmark)
study

# %% [markdown]
# ## There and back
#
# A recipe takes about a hundred bytes, and a two-hour signal several megabytes. So `export` says how much it will write
# before it starts, and refuses if the disk is too small. Times are written in the authors' form, which is the only one
# that their scorer reads.
#
# `load_benchmark` reads only the texts. A file's signals are read when the first of them is asked for.

# %%
if study.benchmark:
    files = study.bench
else:
    scratch = TemporaryDirectory()
    ours = tsh.generate(study.cohort, study.settings.contexts[:1], study.settings.tasks, {"test": 5})
    ours.export(Path(scratch.name) / "export")
    files = tsh.load_benchmark(Path(scratch.name) / "export")
    assert all((files[s.id].signal == s.signal).all() and files[s.id].timeline == s.timeline for s in ours)
show(files.table.groupby("task", sort=False).head(1)[["task", "context_seconds", "question", "answer"]])

# %% [markdown]
# ## Gold answers that do not fit
#
# Each row lists its needles, so our solvers can check its gold answer. The authors' generator has three known faults:
#
# - Ordering has yes-or-no questions whose gold answer is the name of an activity.
# - Multi-hop counts "the second before" in clock order, so its answer is always the bout next to the anchor.
# - Comparison may ask for a gap *between* bouts, and answer with the stretch at one end of the window.
#
# We list such rows in `misfits` and score them as they stand, so that numbers stay comparable with the paper's. The
# `solver` baseline reads questions as we do, and may therefore fall short of 100% on the authors' files.

# %%
counts = files.misfits.value_counts(["task", "reason"]).reset_index(name="rows")
show(study.save_table(counts, "misfits"))

# %% [markdown]
# ## Scores on the files
#
# `make paper BENCHMARK=folder` trains the three models on the folder's own samples and rationales, in notebooks 5 to 7.
# A row without a rationale teaches its bare answer. A folder with only test files trains nothing: add `FROM=` to score
# the checkpoints of another run. The files do not place the activities of a mixed background, except in state query, so
# the oracle is shown those stretches as unlabelled.

# %%
found = f"{len(files):,} rows were read, and the gold answers of {len(files.misfits):,} do not fit their questions."
if study.benchmark:
    results = study.save_table(pd.concat(paper_results(study), ignore_index=True), "retrieval")
    study.save_figure(result_plots.plot_scaling(results), "figure02b", tables.results_note(results))
    study.save_table(tables.comparison_table(results), "means")
    study.save_table(tables.table2(results), "table02")
    study.save_table(tables.published_by_task(results), "table02_published")
    study.save_table(tables.models_table(results), "models")
    found += " " + findings.accuracies(results[~results.model.str.endswith("-shuffled")])

# %% [markdown]
# ## What we found

# %%
study.conclude("files", found)

# %% [markdown]
# **Try:** `study.bench.export("my-export", rationales=True)` in a `smoke` run, and then
# `make paper PROFILE=smoke BENCHMARK=my-export`.
