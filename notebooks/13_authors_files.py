# %% [markdown]
# # 13. The authors' files
#
# **Can we read and write the files of the paper's authors?** Yes: a sample comes back unchanged. We have tested 200
# rows from their generator, but not their published files. Those rows have some gold answers that do not fit their
# questions, which we list and keep.
#
# If `benchmark` names a folder in their layout, this notebook gives Table 2 and Figure 2b for it. Otherwise it
# exports a few samples of this run, and reads them back.
#
# *Running time on one core: under a minute, and whatever the models in your settings need.*

# %% tags=["parameters"]
profile = "quick"  # smoke, quick, laptop or full
dataset = None  # simulated, selfback, capture24, wisdm, csv or saved; None keeps the profile's
data = None  # its zip, folder or file; or a cohort
contexts = None  # seconds, such as [30, 300]
settings = None  # a YAML file, or a dict, that overrides the profile
from_run = None  # score that run's checkpoints, and train nothing
run = None  # names the output folders
preset = None  # paper or hardened
model = None  # a model of your own, as module:function
benchmark = None  # a folder in the authors' layout, in place of generated samples

# %% tags=["draw"]
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import tsh
from tsh import plots, tables
from tsh.analysis.retrieval import task_means
from tsh.run import open_run
from tsh.run.gather import gather, with_results
from tsh.tables import show

run = open_run(profile, dataset, data, contexts, settings, from_run, run, preset, model, benchmark)
run.show("13_authors_files")

# %% [markdown]
# ## There
#
# The authors' generator writes every signal out in full, in a Parquet file for each length, task and split. One of
# our recipes takes about a hundred bytes, and a two-hour signal several megabytes. So `export` says how much it will
# write before it starts, and refuses if the disk is too small.

# %%
if run.files:
    folder = Path(run.bench.settings["folder"])
else:
    scratch = TemporaryDirectory()
    folder, tasks = Path(scratch.name) / "export", [t for t in run.tasks if t in tsh.TASKS]
    ours = tsh.generate(run.cohort, run.settings.contexts[:1], tasks or tsh.TASKS, {"test": 5})
    ours.export(folder)
paths = sorted(folder.glob("*/*/*/data.parquet"))
print(*(path.relative_to(folder) for path in paths[:3]), f"... {len(paths)} files", sep="\n")

# %% [markdown]
# Any Parquet reader opens them. A row lists its needles, and has a column for each channel, such as `x_axis`.

# %%
import pyarrow.parquet as pq

row = next(pq.ParquetFile(paths[0]).iter_batches(1)).to_pandas().iloc[0]
signal = np.column_stack([row[name] for name in row.index if name.endswith("_axis")])
show(row.astype(str).str.slice(0, 90).rename_axis("column").reset_index(name="its start"))

# %% [markdown]
# ## And back
#
# `load_benchmark` reads only the texts. A file's signals are read when the first of them is asked for. We find our
# row again, and check it against what we read by hand.

# %%
files = run.bench if run.files else tsh.load_benchmark(folder)
same_question = files.table[files.table.question == row.question].id
matches = [files[i] for i in same_question if np.array_equal(files[i].signal, signal)]
if not run.files:
    assert matches and all(files[one.id].timeline == one.timeline for one in ours)
    assert all(np.array_equal(files[one.id].signal, one.signal) for one in ours)
(matches or files)[0].problem.plot()

# %% [markdown]
# ## Gold answers that do not fit
#
# Since each row lists its needles, our solvers can check its gold answer. The authors' generator has three known
# faults:
#
# - Ordering has yes-or-no questions whose gold answer is the name of an activity.
# - Multi-hop counts "the second before" in clock order, so its answer is always the bout next to the anchor.
# - Comparison may ask for a gap *between* bouts, and answer with the stretch at one end of the window.
#
# We list such rows in `misfits` and score them as they stand, so that numbers stay comparable with the paper's. The
# `solver` baseline reads questions as we do, and may therefore fall short of 100% on the authors' files.

# %%
counts = files.misfits.value_counts(["task", "reason"]).reset_index(name="rows")
run.save(counts, "misfits")
run.save({"rows": len(files), "misfits": len(files.misfits)}, "files")
show(counts) if len(counts) else print("Every gold answer fits its question.")

# %% [markdown]
# ## Scores on the files
#
# `make paper BENCHMARK=folder` trains the three models on the folder's own samples and rationales, in notebooks 5 to
# 7, and gathers their rows here. A row without a rationale teaches its bare answer. A folder with only test files
# trains nothing: add `FROM=` to score the checkpoints of another run.
# [The docs](../docs/bring-your-own.md#the-authors-files) say what the files cannot tell us.

# %%
if run.files:
    run.save(with_results(run).baselines(), "baselines")
    for name, own in run.own_models.items():
        ready = isinstance(own, str) or callable(own)  # a function or a chat model
        run.save(run.score(name, own if ready else run.fit(name, own)), name)

# %% tags=["draw"]
found = "{rows:,} rows were read, and the gold answers of {misfits:,} do not fit their questions."
found = found.format(**run.read("files"))
if run.files:
    rows = run.save(gather(run, "retrieval"), "retrieval")
    run.save(task_means(rows), "figure02b")
    run.save(plots.plot_beside_published(rows), "figure02b", tables.results_note(rows))
    for name, table in tables.retrieval_tables(rows, run.tasks).items():
        run.save(table, name)
    found += " " + tables.accuracies(rows[~rows.model.str.endswith("-shuffled")])

# %% [markdown]
# ## What we found

# %% tags=["draw"]
run.conclude("files", found)

# %% [markdown]
# ## Exercises
#
# 1. Change `ours.export(folder)` to `ours.export(folder, rationales=True)`, and find the new column.
# 2. Change `run.settings.contexts[:1]` to `[100]`. How large would the paper's 1,300 samples a task be, at two hours
#    each?
#
# Next: this ends the path *bring your own*. Of the [other two](README.md), *the paper reproduced* starts at [1. The
# data](01_data.ipynb) and *beyond the paper* starts at [9. Segment, then reason](09_segmenter.ipynb).
