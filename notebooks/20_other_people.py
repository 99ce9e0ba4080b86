# %% [markdown]
# # 20. Other people
#
# **Would the event reader and the scanner do as well on other people?** Every test sample of `day-1` is cut from the
# recordings of the same six. Here we move the splits, train both models again, and test them on people whom `day-1`
# trains on. The box below has this run's answer.
#
# *Running time on one core: seconds for `quick`, which has one split alone, and about an hour for `laptop`. Add
# notebook 18's time if notebook 19 has not run.*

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
from operator import methodcaller

import numpy as np
import pandas as pd

from tsh import plots, tables
from tsh.analysis.stats import accuracy_of, estimate, person_of
from tsh.run import open_run
from tsh.tables import in_points, length_name, show

run = open_run(profile, dataset, data, contexts, settings, from_run, run, preset, model)
study, MODELS = run.settings.day, ["event-reader", "scanner"]
run.show("20_other_people")

# %% [markdown]
# ## An interval over people, by hand
#
# Samples of one person are alike, so a thousand samples of six people say less than a thousand people would. Here is
# a **simulated** model whose skill depends on the person. Wilson's interval treats its samples as independent. The
# *jackknife* leaves out one person at a time, and takes the spread of what remains.

# %%
from scipy.stats import t

from tsh.benchmark.summary import wilson

rng = np.random.default_rng(0)
people = 6
spread = 0.08
toy = pd.DataFrame({"id": range(1200), "task": "toy", "seed": 0}).eval("participant = id % @people")
toy["correct"] = rng.random(len(toy)) < rng.normal(0.7, spread, people)[toy.participant]

without = np.array([toy.correct[toy.participant != one].mean() for one in range(people)])
half = t.ppf(0.975, people - 1) * np.sqrt((people - 1) * without.var())
mean, ours = toy.correct.mean(), accuracy_of(toy)
print("Over samples: {:.1%} to {:.1%}".format(*wilson(mean, len(toy))))
print(f"Over people:  {mean - half:.1%} to {mean + half:.1%}")
print(f"From tsh, which takes the wider of the two: {ours.ci_low:.1%} to {ours.ci_high:.1%}")

# %% [markdown]
# ## The folds
#
# A *fold* is one split of the people, and no two folds test the same person. Fold 0 is the usual one, so we take its
# answers from [notebook 19](19_test_sets.ipynb), for the first seed. Each other fold trains both models from nothing,
# with a seed of its own and the same settings. We test at the shortest length and at the second longest, since
# scanning the longest would take as long as the training.

# %%
from tsh.run.day import day_models, like_day_1
from tsh.run.scores import joined

lengths = sorted(study.tests)
lengths, outputs = dict([lengths[0], *lengths[-2:-1]]), []


def answers(bench, fold):
    seed = (run.seeds[0] + fold) % 2**32
    if fold == 0 and run.has("predictions/day"):
        kept = run.read("predictions/day").query("seed == @seed and id in @bench.table.id")
        return kept[~kept.model.str.endswith("-swapped")].drop(columns="suite")
    scores = [run.score(name, one, bench) for name, one in day_models(run, seed, fold).items()]
    return joined([*scores, run.baselines(bench, ["blind"])]).of_seed(seed).predictions


for fold in study.folds:
    for seconds, size in lengths.items():
        bench = like_day_1(run, [seconds], study.blind | {"test": size}, fold=fold)
        said, tests = answers(bench, fold), bench.rows_of("test")
        said = said.assign(
            fold=fold, participant=said.id.map({i: person_of(bench[i]) for i in tests.id})
        )
        outputs.append(said.merge(tests[["id", "stitched", "repeated"]]))
said = run.save(pd.concat(outputs), "predictions/other_people")

# %% [markdown]
# A sample counts as the person whose needle it asks about. A fold's interval covers its people and samples. That of
# `all` covers the folds too, and so the luck of training.

# %% tags=["draw"]
said, keys = run.read("predictions/other_people"), ["model", "context_seconds", "fold"]
both = pd.concat([said.astype({"fold": str}), said.assign(fold="all")]).groupby(keys, sort=False)
facts = both.agg(
    people=("participant", "nunique"), stitched=("stitched", "mean"), repeated=("repeated", "mean")
)
folds = both.apply(accuracy_of).join(facts).reset_index().astype({"n": int})
folds = run.save(folds, "folds")
cells = [
    (r.model, r.fold, r.context_seconds, tables.percent(r.accuracy, r.ci_low, r.ci_high))
    for r in folds.itertuples()
]
show(run.save(tables.wide(cells, "Model", "Fold"), "folds_text"))

# %% [markdown]
# Each dot is one test person, and each bar is a fold's mean.

# %% tags=["draw"]
shown = said[said.model.isin([*MODELS, "blind"])].groupby([*keys, "participant"], sort=False)
persons = run.save(shown.correct.agg(n="size", accuracy="mean").reset_index(), "folds_people")
figure, panels = plots.new_figure(
    1, said.context_seconds.nunique(), 2.8, sharey=True, squeeze=False
)
for panel, (seconds, own) in zip(panels.flat, persons.groupby("context_seconds"), strict=True):
    for index, (name, dots) in enumerate(own.groupby("model")):
        look, aside = plots.model_line(name) | {"linestyle": ""}, 0.25 * (index - 1)
        panel.plot(dots.fold + aside, 100 * dots.accuracy, label=name, **look)
        means = folds.query("model == @name and context_seconds == @seconds and fold != 'all'")
        panel.plot(means.fold.astype(int) + aside, 100 * means.accuracy, "k_", markersize=12)
    panel.set(title=length_name(seconds), xlabel="fold", xticks=own.fold.unique(), ylim=(0, 103))
panels[0, 0].set_ylabel("accuracy (%)")
plots.legend_below(figure)
note = (
    f"samples like day-1, {persons.n.min():,} to {persons.n.max():,} a person; scaled-down models"
)
stitched = f"{facts.stitched.max():.0%} of the longest windows are stitched"
run.save(figure, "folds_people", f"{note}, taught from timelines; {stitched}")

# %% [markdown]
# The two models answered the same samples, so their differences are paired. These are in points, over all the folds.

# %% tags=["draw"]
pairs = [MODELS, *([name, other] for name in MODELS for other in (f"{name}-shuffled", "blind"))]
leads = []
for seconds, own in said.rename(columns={"model": "arm"}).groupby("context_seconds"):
    for one, other in (pair for pair in pairs if {*pair} <= {*own.arm}):
        found = estimate(
            own[own.arm.isin([one, other])], methodcaller("eval", f"`{one}` - `{other}`")
        )
        leads.append((f"{one} less {other}", seconds, *100 * np.array(found)))
leads = pd.DataFrame(leads, columns=["contrast", "context_seconds", "points", "ci_low", "ci_high"])
show(leads := run.save(leads.round(1), "folds_contrasts"))

# %% [markdown]
# ## What we found

# %% tags=["draw"]
finding = (
    f"These are {said.fold.nunique()} fold(s), which test {said.participant.nunique()} people."
)
for seconds, own in folds.groupby("context_seconds"):
    scores = []
    for name in (name for name in [*MODELS, "blind"] if name in {*own.model}):
        *each, r = own[own.model == name].itertuples()
        by_fold = tables.listed(f"{100 * one.accuracy:.1f}" for one in each)
        mean = f"{r.accuracy:.1%} ({100 * r.ci_low:.1f} to {100 * r.ci_high:.1f}"
        scores.append(f"{name} scores {mean}; by fold {by_fold})")
    finding += f" At {length_name(seconds)} (n = {r.n:,}), {tables.listed(scores)}."
    for r in leads.query(
        "contrast == 'event-reader less scanner' and context_seconds == @seconds"
    ).itertuples():
        finding += f" The event reader less the scanner is {in_points(r)} points."
run.conclude("folds", finding)

# %% [markdown]
# ## Exercises
#
# 1. Change `people = 6` to `people = 24`. How much do four times the people narrow the interval, with no more samples?
# 2. Change `spread = 0.08` to `spread = 0.0`, so that all people are alike. How far apart are the two intervals now?
#
# Next: this ends the path *beyond the paper*. Of the [other two](README.md), *the paper reproduced* starts at [1. The
# data](01_data.ipynb) and *bring your own* starts at [12. Your model](12_your_model.ipynb).
