# %% [markdown]
# # 12. Your model
#
# How does a function of ten lines get its own row in Table 2?
#
# The paper offers its benchmark for other people's models. Here a model is any function from a list of *problems* to a
# list of strings. It needs no base class, no torch and no training. We write a small one, score it, and test whether
# it beats a blind guess.
#
# *Running time on two cores: under a minute for `quick` and about 2 for `laptop`.*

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

# %%
from datetime import timedelta

import numpy as np

import tsh
from tsh.report import findings, signal_plots, tables
from tsh.report.results import scored_cells
from tsh.report.study import open_study
from tsh.report.style import show

study = open_study(profile, dataset, data, contexts, settings, from_run, run, preset, model)
study

# %% [markdown]
# ## What a model is given
#
# A problem has the `signal`, its `rate`, the clock time of its `start`, the `question` and the possible `activities`.
# Its `prompt` puts those in the paper's words, for a language model. Nothing in it tells the answer. We look at a
# training sample, and leave the test samples unseen until the end.

# %%
bench = study.bench
sample = signal_plots.example(bench, "localization", near=10)
signal_plots.plot_sample(sample)
print(sample.problem.prompt)

# %% [markdown]
# ## Ten lines
#
# In the picture a needle moves differently from what is around it. So our model ignores the question, and points at
# the twentieth of the window whose movement is least like the rest. It answers as a person would, with two clock times;
# the scorer reads what follows `Answer:`.


# %%
def point_at_the_odd_stretch(problems):
    answers = []
    for problem in problems:
        width = max(1, len(problem.signal) // 20)
        so_far = np.abs(np.diff(problem.signal, axis=0, prepend=problem.signal[:1])).sum(axis=1).cumsum(dtype=float)
        movement = np.log(so_far[width:] - so_far[:-width] + 1e-3)
        first = np.abs(movement - np.median(movement)).argmax()
        start, stop = (problem.start + timedelta(seconds=row / problem.rate) for row in (first, first + width))
        answers.append(f"Answer: from {start:%H:%M:%S.%f} to {stop:%H:%M:%S.%f}")
    return answers


print(point_at_the_odd_stretch([sample.problem])[0], "\nGold:  ", sample.answer)

# %% [markdown]
# ## Score it
#
# `evaluate` sends the test samples in batches of one task and length, and returns a row for each. A time range is no
# answer to "how many?", so in most tasks this model is not even `parsed`. Those samples count as wrong.
#
# A slow model should also be given `out="outputs.jsonl"`: each batch is then saved as it comes, and a second call goes
# on where the first stopped.

# %%
predictions = tsh.evaluate(point_at_the_odd_stretch, bench)
show(predictions.groupby("task", sort=False).head(1)[["task", "output", "parsed", "correct", "iou"]])

# %% [markdown]
# `tsh.summarize` turns those rows into accuracies with intervals. Here they are in the form of Table 2:

# %%
results, _ = scored_cells(study, bench, "odd-stretch", [predictions[["id", "output", "error"]]], {}, "no network")
show(tables.table2(results))

# %% [markdown]
# ## Is it better than not looking?
#
# Two intervals that overlap do not settle that. Both models answer the same samples, so `compare` counts the samples
# that only one of them gets right, and tests whether that split could be chance. These are the cells where ours leads
# most. With many cells, a few small p-values are to be expected by luck.

# %%
learnt = not (bench.infeasible.split == "train").any()  # blind needs training samples in every cell
compared = tsh.compare(predictions, tsh.evaluate((tsh.blind if learnt else tsh.chance)(bench), bench))
show(compared.nlargest(6, "difference"))

# %% [markdown]
# ## Into the paper
#
# Save the function in `my_model.py`, and run `make paper MODEL=my_model:point_at_the_odd_stretch`. It then appears
# beside our models in the tables and figures of retrieval and of classification.
#
# A model that runs elsewhere need not be a Python function. Write its outputs to a CSV or JSON Lines file of `id` and
# `output`, and call `tsh.score_outputs(file, bench)`. To train your own, give `bench.dataset("train", context=10)` to
# torch's `DataLoader`.
#
# ## What we found

# %%
better = compared.query("task != 'all' and difference > 0 and p_value < 0.05")
verdict = f"It beats {'blind' if learnt else 'chance'} at p < 0.05 in {len(better)} of {len(compared) - 1} cells."
study.conclude("your_model", f"{findings.accuracies(results)} {verdict}")

# %% [markdown]
# **Try:** read `problem.question`, and count the odd stretches when it asks how many.
