# %% [markdown]
# # 12. Your model
#
# **How does a function of ten lines, or an encoder of twenty, get its own row in the results?** A model is any function
# from a list of *problems* to a list of strings, and an encoder is one class. We write one of each, score them beside
# their controls, and look at a model's mistakes.
#
# *Running time on one core: under a minute for `quick` and about 3 minutes for `laptop`, and whatever the models in
# your settings need.*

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

# %% tags=["draw"]
from datetime import timedelta
from textwrap import fill

import numpy as np
import pandas as pd

import tsh
from tsh import plots, tables
from tsh.run import open_run
from tsh.tables import show

run = open_run(profile, dataset, data, contexts, settings, from_run, run, preset, model)
run.show("12_your_model")

# %% [markdown]
# ## What a model is given
#
# A problem has the `signal`, its `rate`, the clock time of its `start`, the `question` and the possible `activities`.
# Its `prompt` puts those in the paper's words, for a language model. Nothing in it tells the answer. We look at a
# training sample, and leave the test samples unseen until the end.

# %%
bench = run.bench
sample = tables.example(bench, "localization", near=10)
print(sample.problem.prompt)
sample.problem.plot()

# %% [markdown]
# ## A function
#
# A needle moves differently from what is around it. So our first model ignores the question, and points at the
# twentieth of the window whose movement is least like the rest. It answers as a person would, with two clock times;
# the scorer reads what follows `Answer:`.


# %%
def point_at_the_odd_stretch(problems):
    answers = []
    for problem in problems:
        signal, width = problem.signal, max(1, len(problem.signal) // 20)
        so_far = np.abs(np.diff(signal, axis=0, prepend=signal[:1])).sum(axis=1).cumsum(dtype=float)
        movement = np.log(so_far[width:] - so_far[:-width] + 1e-3)
        first = np.abs(movement - np.median(movement)).argmax()
        start = problem.start + timedelta(seconds=first / problem.rate)
        stop = start + timedelta(seconds=width / problem.rate)
        answers.append(f"Answer: from {start:%H:%M:%S.%f} to {stop:%H:%M:%S.%f}")
    return answers


print(point_at_the_odd_stretch([sample.problem])[0], "\nGold:  ", sample.answer)

# %% [markdown]
# `run.score` sends it the test samples, in batches of one task and length. It then sends each again with another
# sample's signal, which is the shuffled control. A time range is no answer to "how many?", so in most tasks this model
# is not even `parsed`. Those samples count as wrong.

# %%
pointer = run.score("odd-stretch", point_at_the_odd_stretch, size="no network")
predictions = pointer.predictions.query("model == 'odd-stretch'")
show(predictions.groupby("task", sort=False).head(1)[["task", "output", "parsed", "correct"]])

# %% [markdown]
# Outside a notebook the same steps are `tsh.evaluate`, `tsh.shuffled` and `tsh.summarize`. An accuracy is just the
# mean of `correct`:

# %%
by_hand = predictions.groupby(["task", "context_seconds"], sort=False).correct.mean()
assert np.allclose(by_hand, tsh.summarize(predictions).accuracy)

# %% [markdown]
# Is it better than not looking? Two intervals that overlap do not settle that. Both models answer the same samples,
# so `tsh.compare` counts the samples that only one of them gets right, and tests whether that split could be chance.
# These are the cells where ours leads `blind` most. With many cells, a few small p-values are to be expected by luck.

# %%
baselines = run.baselines()
run.save(baselines, "baselines")
blind = baselines.predictions.query("model == 'blind'")
compared = tsh.compare(predictions[predictions.id.isin(blind.id)], blind)
shares = ["accuracy_a", "accuracy_b", "difference", "ci_low", "ci_high"]
show(compared.query("task != 'all'").nlargest(5, "difference"), percent=shares)

# %% [markdown]
# ## An encoder
#
# An encoder is a subclass of `tsh.Bridge`, as Flamingo and ITFormer are. It turns each signal into `prefix` vectors,
# which the language model reads between the question and its reply. This one cuts the window into 16 stretches, and
# describes each by the level and the spread of every axis, and by its place.

# %%
import torch
from torch import nn


class Pooled(tsh.Bridge):
    prefix = 16

    def __init__(self, text_width, channels, width=32):
        super().__init__()
        self.describe = nn.Sequential(
            nn.Linear(2 * channels, width), nn.GELU(), nn.Linear(width, text_width)
        )
        self.places = nn.Parameter(0.1 * torch.randn(self.prefix, text_width))

    def forward(self, signals, question, question_mask):
        features = []
        for signal in signals:  # (rows, channels)
            level = nn.functional.adaptive_avg_pool1d(signal.T, self.prefix)
            square = nn.functional.adaptive_avg_pool1d(signal.T**2, self.prefix)
            spread = (square - level**2).clamp(min=1e-6).log() / 4
            features.append(torch.cat([level, spread]).T)
        return self.describe(torch.stack(features)) + self.places


# %% [markdown]
# `tsh.model_config` takes a profile's Flamingo, with its small language model, and swaps the encoder. `tsh.train`
# trains it here, into a folder. Run the cell again and it returns at once; edit the class, and it trains anew. To be
# quick, we give it a few samples at one length. That is too few to learn even the wording of every answer, so expect
# it below `blind`; [notebook 14](14_anchoring.ipynb) shows what it takes to read.

# %%
encoder = {"architecture": Pooled, "width": 32}
config = tsh.model_config("flamingo", profile="smoke", encoder=encoder, training={"samples": 200})
one_length = run.benchmark(contexts=[sample.context_seconds])
pooled = tsh.train(config, one_length, run.build / "examples" / "pooled", seed=run.settings.seed)

encoded = run.score("pooled-example", pooled, one_length)
plots.plot_learning({"pooled-example": pooled.history})

# %% [markdown]
# ## Beside the others
#
# Saving a model's scores is all that it takes: [notebook 11](11_scaling.ipynb) gathers every saved row into each
# table and figure of retrieval.

# %%
from tsh.run.scores import joined

if not run.by_make:  # the report leaves our two examples out
    run.save(pointer, "odd-stretch")
    run.save(encoded, "pooled-example")
examples = run.save(joined([pointer, encoded]).rows, "your_model")

# %% [markdown]
# For `make paper` to include a model, put it in a file and name it. The parameter `model` takes one function, such as
# `"my_model:answer"`. The setting `models` takes any number of functions and encoders:
#
# ```yaml
# models:
#   pooled: {like: flamingo, encoder: {architecture: "my_encoder:Pooled"}}
#   mine: {function: "my_model:answer"}
# ```
#
# [The docs](../docs/bring-your-own.md) have both files in full. They may lie in the project's folder or beside this
# notebook, and an edit to them, or to anything that they import, is noticed without a restart. This cell trains and
# scores whatever is named. Under `laptop`, yours then stand beside our committed rows, and none of ours is trained.

# %%
names = []
for name, own in run.own_models.items():
    ready = isinstance(own, str) or callable(own)  # a function or a chat model
    run.save(run.score(name, own if ready else run.fit(name, own)), name)
    names.append(f"retrieval/{name}")
run.save(names, "your_models")
print("Scored:", tables.listed(run.own_models) or "no model is named in this run")

# %% [markdown]
# Here are yours, beside every model that this run has scored so far. Shuffled controls are drawn for yours alone.

# %%
from tsh.run.gather import gather

yours = run.read("your_model", *names)
others = gather(run, "retrieval").query("preset == @yours.preset[0] and model not in @yours.model")
shown = pd.concat([others[~others.model.str.contains("-shuffled|solver")], yours])
figure = plots.plot_means(shown[shown.task.isin(run.tasks)])
caption = fill(f"{run.data_label}; {tables.results_note(shown)}", 70)
label = figure.axes[0].set_title(caption)

# %% tags=["draw"]
rows = run.read("retrieval/baselines", "your_model", *run.read("your_models"))
yours = rows[~rows.model.str.fullmatch("chance|blind|solver|.*-shuffled")]
show(tables.table2(yours))

# %% [markdown]
# ## What does a model get wrong?
#
# Pick any model that this run has scored, ours included, and a task. The true timeline often tells why an answer is
# wrong, so we group the mistakes by their cause. A model may have had other reasons: this is what its answer shows.

# %%
from tsh.analysis.mistakes import CAUSES, cause_of
from tsh.run.gather import sources_of

files = sources_of(run)
saved = [name.replace("retrieval", "predictions", 1) for name in files.names("retrieval")]
said = pd.concat([pointer.predictions, *(files.read(name) for name in saved if files.find(name))])
said = said[said.id.isin(bench.table.id)].drop_duplicates(["model", "id"])  # the first seed's
print("Models:", ", ".join(said.model.unique()))

chosen_model = "flamingo-anchored" if "flamingo-anchored" in {*said.model} else "odd-stretch"
chosen_task = sample.task

# %%
chosen = said.query("model == @chosen_model and task == @chosen_task")
wrong = chosen[~chosen.correct.astype(bool)]
wrong = wrong.assign(cause=[cause_of(bench[r.id], r.output) for r in wrong.itertuples()])
print(f"{chosen_model} is wrong on {len(wrong):,} of {len(chosen):,} samples of {chosen_task}.")

counts = pd.crosstab(wrong.cause, wrong.context_seconds).reindex(list(CAUSES), fill_value=0)
show(counts.rename(columns=tables.length_name).assign(meaning=CAUSES).reset_index())

# %% [markdown]
# Here is one mistake of each cause: the first by id, at the length nearest to 100 s. For any prediction, the line is
# `bench[id].plot(output=...)`.

# %%
from IPython.display import display

ranked = wrong.assign(distance=np.log(wrong.context_seconds / 100).abs()).sort_values(
    ["distance", "id"]
)
for r in ranked.drop_duplicates("cause").itertuples():
    print(f"{r.cause.capitalize()}. {CAUSES[r.cause]}")
    display(bench[r.id].plot(output=r.output))

# %% [markdown]
# ## What we found

# %% tags=["draw"]
sentences = []
for name, own in yours.groupby("model", sort=False):
    cells = own[["task", "context_seconds"]]
    control, blind = (rows[rows.model == m].merge(cells) for m in (f"{name}-shuffled", "blind"))
    sentences.append(
        f"{name} is right on {tables.pooled(own)}; with shuffled signals on "
        f"{tables.pooled(control)}; and blind on {tables.pooled(blind)}."
    )
run.conclude("your_model", " ".join(sentences))

# %% [markdown]
# ## Exercises
#
# 1. Change `len(problem.signal) // 20` to `len(problem.signal) // 5`. The stretch now holds more needles. Why does
#    its score fall?
# 2. Change `prefix = 16` to `prefix = 50`, so that every needle fills a stretch. The encoder trains anew. Does it now
#    beat its shuffled control, or does it also need more samples?
#
# Next: [17. Chat models](17_chat_models.ipynb), on the path *bring your own*.
