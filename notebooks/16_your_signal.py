# %% [markdown]
# # 16. Your signal, and natural events
#
# **Do inserted needles stand for events that happen by themselves?** We test that premise on a signal that has such
# events: an ECG, whose odd beats are a second long. On the way you see how any labelled signal becomes a cohort, a
# benchmark and a trained model. The box below has this run's answer.
#
# The real data is the [MIT-BIH Arrhythmia Database](https://physionet.org/content/mitdb/1.0.0/) (Moody and Mark, 2001;
# ODC-By 1.0), in which cardiologists labelled every beat. Give its zip or folder as `ecg`. Without it, a **simulated**
# signal stands in, which exercises the code and says nothing about hearts. If `data` is a cohort of yours that names
# a `background`, its events are studied instead, with every length scaled from a beat's to theirs.
#
# *Running time on one core: a minute for `quick`, and about 8 for each seed of `laptop`.*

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
ecg = None  # the zip or folder of MIT-BIH

# %% tags=["draw"]
from itertools import product
from operator import methodcaller

import numpy as np
import pandas as pd

import tsh
from tsh import plots, tables
from tsh.analysis.stats import accuracy_of, estimate, person_of
from tsh.run import open_run
from tsh.tables import in_points, percent, show

run = open_run(profile, dataset, data, contexts, settings, from_run, run, preset, model, ecg=ecg)
study = run.settings.natural
run.show("16_your_signal")

# %% [markdown]
# ## From files to arrays
#
# A cohort needs two things: an array for each recording, and a table of intervals in seconds. Device formats are left
# to their own libraries, here `wfdb`. **To use your own data,** give it to `tsh.make_cohort` as below, with a
# `background`, and pass that cohort as the parameter `data`.
#
# A beat's label is a moment, so we let each beat run between the midpoints to its neighbours. Beats of other kinds
# stay unlabelled. We take the lead MLII by name, because one record has it second, and leave out the four records
# with a pacemaker.

# %%
CLASSES = {"normal": "NLRej", "ventricular": "VE!", "supraventricular": "AaJS", "fusion": "F"}
CLASS_OF = {symbol: name for name, symbols in CLASSES.items() for symbol in symbols}
PACED, RATE = {"102", "104", "107", "217"}, 360


def beats_as_intervals(recording, rows, symbols, length):
    edges = np.r_[0, (rows[:-1] + rows[1:]) // 2, length] / RATE
    activities = [CLASS_OF.get(symbol) for symbol in symbols]
    table = {"recording": recording, "start": edges[:-1], "stop": edges[1:], "activity": activities}
    return pd.DataFrame(table).dropna()


# %%
import shutil
import tempfile
from pathlib import Path


def read_mit_bih(folder):
    import wfdb

    # The official copy has further records in a folder of its own, whose names start with x_.
    for header in sorted(folder.rglob("[12][0-9][0-9].hea")):
        if header.stem not in PACED:
            record = str(header.with_suffix(""))
            signal = wfdb.rdrecord(record, channel_names=["MLII"]).p_signal
            marks = wfdb.rdann(record, "atr")
            symbols = np.array(marks.symbol)
            is_beat = np.isin(symbols, [*CLASS_OF, *"/fQ"])  # the rest mark rhythms and noise
            intervals = beats_as_intervals(
                header.stem, marks.sample[is_beat], symbols[is_beat], len(signal)
            )
            yield header.stem, signal, intervals


# %%
def simulate(people=12, beats=700):
    """A spike a beat. Odd beats come early, and are wide or are not."""
    for person in range(people):
        rng = np.random.default_rng(person)
        symbols = rng.choice([*"NVAF"], beats, p=[0.955, 0.02, 0.015, 0.01])
        steps = rng.uniform(0.7, 0.9) * np.where(np.isin(symbols, [*"VA"]), 0.6, 1)
        rows = (RATE * steps.cumsum()).astype(int)
        signal, near = rng.normal(0, 0.03, rows[-1] + RATE), np.arange(-60, 61)
        for row, symbol in zip(rows, symbols, strict=True):
            height, width = {"V": (-1.4, 16), "F": (0.6, 10)}.get(symbol, (1, 4))
            signal[row + near] += height * np.exp(-((near / width) ** 2))
        yield f"S{person}", signal, beats_as_intervals(f"S{person}", rows, symbols, len(signal))


with tempfile.TemporaryDirectory() as unpacked:
    if run.ecg and run.ecg.is_file():
        shutil.unpack_archive(run.ecg, unpacked, "zip")
    read = list(
        read_mit_bih(run.ecg if run.ecg.is_dir() else Path(unpacked)) if run.ecg else simulate()
    )
if not read:
    raise tsh.InputError(f"{run.ecg} holds no record of MIT-BIH, such as 100.hea.")
recordings = {name: signal for name, signal, _ in read}
labels = pd.concat([intervals for _, _, intervals in read], ignore_index=True)
labels.head()

# %% [markdown]
# ## A cohort
#
# Touching intervals of one class become one bout. Records 201 and 202 are one person, who must stay in one split.

# %%
cohort = tsh.make_cohort(
    recordings,
    labels,
    rate=RATE,
    channels=["MLII"],
    units="mV",
    sensor="ECG",
    people={"202": "201"} if "202" in recordings else {},
    name="mitdb" if run.ecg else "simulated-ecg",
)
source, scale = "MIT-BIH recordings" if run.ecg else "SIMULATED ECG", 1
if yours := run.studies_own_events:
    cohort, source = run.cohort, run.data_label
    events = cohort.bouts[cohort.bouts.activity != cohort.background]
    scale = float(f"{events.seconds.median() / 0.7:.1g}")
lengths = [scale * seconds for seconds in study.contexts if scale * seconds <= 86_400]

people = {split: len(names) for split, names in cohort.splits.items()}
run.save({"data": source, "people": people}, "natural_data")
print("People:", people)
cohort.bouts.groupby("activity").agg(
    bouts=("seconds", "size"),
    people=("participant", "nunique"),
    median_seconds=("seconds", "median"),
).round(2)

# %% [markdown]
# ## Natural windows
#
# The preset `natural` inserts nothing. It looks around each event for a window in which the question has one answer,
# and whose edges cut no bout that is asked about. It never asks about the class that fills most of the time. We check
# by hand that a window is the recording's own rows, and that its gold answer follows from the labels.

# %%
TASKS = ["existence", "localization", "counting"]
options = {"cohort": cohort, "tasks": TASKS, "sizes": study.sizes, "difficulty": {}, "stitch": True}
natural = run.benchmark(contexts=lengths, preset="natural", fill=yours, **options)

sample = tables.example(natural, "counting", near=10)
((first, stop),) = sample.recipe.background
assert np.array_equal(sample.signal, cohort.signal[first:stop])
inside = cohort.bouts[cohort.bouts.row.between(first, stop - 1)]
assert sample.answer == f"{(inside.activity == sample.query['activity']).sum()}."
print(sample.problem.prompt)
sample.plot()

# %% [markdown]
# Real events are scarce, so a cell may be short: two windows with the same question overlap by at most half. Each Yes
# has a No from the same recording, or knowing the patient would answer the question. Counts are balanced only while
# the data lasts, and `commonest` is the share of the commonest gold answer that is left.

# %%
test = natural.rows_of("test")
test = test.assign(
    person=[natural[i].participants[0] for i in test.id],
    window=[natural[i].recipe.background[0][0] for i in test.id],
)
cells = test.groupby(["task", "context_seconds"], sort=False).agg(
    windows=("window", "nunique"),
    people=("person", "nunique"),
    commonest=("answer", lambda answers: answers.value_counts(normalize=True).max()),
)
cells = run.save(cells.reset_index(), "natural_cells")
show(cells, percent=["commonest"])

# %% [markdown]
# ## The same recordings, with inserted needles
#
# For comparison we build the paper's benchmark from this cohort, with needles as long as a beat. It treats all classes
# alike, so it also hides normal beats in windows stitched from odd ones. Those have no natural counterpart, and are
# left out of the scores below.

# %%
beat = {"duration_seconds": [scale * seconds for seconds in (0.5, 0.9)]}
inserted = run.benchmark(contexts=lengths[:2], preset="paper", **options | {"difficulty": beat})
usual = cohort.background or cohort.bouts.groupby("activity").seconds.sum().idxmax()

shown = next(s for s in inserted if s.task == "localization" and s.timeline[0].activity == usual)
shown.plot()

# %% [markdown]
# ## Train on one, test on both
#
# We train the [scanner](15_length.ipynb) and the anchored Flamingo on each benchmark, once for each seed. Both read a
# window in tiles of the shortest length, and both are taught from the timelines of training samples. The claim rests
# on two differences on natural events, by rules that were set before the run:
#
# - **Something carries over** if a model that learnt inserted needles leads both `blind` and itself with another
#   sample's signal, and the intervals exclude nought.
# - **Something is lost** if that model trails the one that learnt natural events, and the interval excludes nought.
#
# We say that inserted needles stand for natural events *in part* only if both hold.

# %%
benches, tile = {"natural": natural, "inserted": inserted}, lengths[0]
configs = {}
if run.settings.segment:
    configs["scanner"] = run.settings.scanner().changed(tile_seconds=tile, **study.scanner)
if study.flamingo is not None and "flamingo-anchored" in run.settings.anchored_models():
    anchored = run.settings.model("flamingo-anchored").changed(**study.flamingo)
    configs["flamingo-anchored"] = anchored.changed(encoder={"anchoring": {"tile_seconds": tile}})

models = {
    (name, kind): {
        seed: run.fit(f"ecg-{name}-{kind}{end}", config, bench, seed)
        for seed, end in run.study_seeds.items()
    }
    for name, config in configs.items()
    for kind, bench in benches.items()
    if all(run.can_fit(f"ecg-{name}-{kind}{end}") for end in run.study_seeds.values())
}

# %% [markdown]
# Every model answers both benchmarks, beside `blind` and beside itself with another sample's signal.

# %%
scored = [(run.baselines(bench, ["blind"]), tested, tested) for tested, bench in benches.items()]
for (name, trained), one in models.items():
    scored += [(run.score(name, one, bench), trained, tested) for tested, bench in benches.items()]

said = pd.concat(
    [s.predictions.assign(trained_on=a, tested_on=b) for s, a, b in scored], ignore_index=True
)
asked = {s.id: s for bench in benches.values() for s in bench if s.split == "test"}
said["activity"] = [asked[i].query["activity"] for i in said.id]
said["participant"] = [person_of(asked[i]) for i in said.id]
said["seed"] = said.reindex(columns=["seed"]).seed.fillna(run.seeds[0]).astype(int)
said = run.save(said.assign(compared=said.activity != usual), "predictions/natural")

own = pd.concat([s.rows for s, trained, tested in scored if trained == tested == "natural"])
print(len(run.save(own.merge(cells, how="left"), "natural")), "rows in natural.csv")

# %% [markdown]
# First the natural events, for the models that learnt from them.

# %% tags=["draw"]
rows, facts = run.read("natural"), run.read("natural_data")
note = f"{facts['people']['test']} test people; {tables.results_note(rows)}"
figure, panels = plots.new_figure(1, rows.task.nunique(), 2.6, sharey=True)
for panel, (task, own) in zip(panels, rows.groupby("task", sort=False), strict=True):
    plots.draw_means(panel, own)
    panel.set(title=tables.task_name(task), ylabel="accuracy (%)")
    panel.label_outer()
plots.legend_below(figure, columns=3)
run.save(figure, "natural", note, data=facts["data"])

# %% [markdown]
# ## Does one stand for the other?
#
# Each number below is the mean of the three tasks. Its interval leaves out each seed and each test person in turn, and
# is wide, since hearts differ. An inserted sample mixes several people, and counts as the one whose needle it asks
# about.

# %%
said = said[said.compared]
whole = said.groupby(["tested_on", "context_seconds"]).task.transform("nunique") == len(TASKS)
said, keys = said[whole], ["model", "trained_on", "tested_on", "context_seconds"]
transfer = said.groupby(keys).apply(accuracy_of).astype({"n": int}).reset_index()
print(len(run.save(transfer, "transfer")), "rows in transfer.csv")

# %% tags=["draw"]
transfer = run.read("transfer")
figure, panels = plots.new_figure(1, 2, 3.6, sharey=True, width_ratios=[3, 2])
for panel, tested in zip(panels, ("natural", "inserted"), strict=True):
    own = transfer[transfer.tested_on == tested]
    for index, ((name, trained), r) in enumerate(own.groupby(["model", "trained_on"])):
        line = plots.model_line(name) | {
            "label": name if name == "blind" else f"{name}, from {trained}"
        }
        if name.endswith("-shuffled"):
            line |= {"label": name if trained == "natural" else None, "alpha": 0.5}
        elif trained == "inserted" and name != "blind":
            line |= {"linestyle": ":", "marker": "v"}
        aside = 1.06 ** (index - 4)  # so that no interval hides another
        plots.errorbar(panel, aside * r.context_seconds, r.accuracy, r.ci_low, r.ci_high, **line)
    plots.length_axis(panel, own.context_seconds if len(own) else study.contexts)
    panel.set(title=f"Tested on {tested} events", ylim=(0, 103))
panels[0].set_ylabel("mean accuracy, 3 tasks (%)")
plots.legend_below(figure, columns=3)
sizes = f"n = {transfer.n.min()} to {transfer.n.max()} a point; scaled-down models, taught from timelines"
run.save(figure, "transfer", sizes, data=facts["data"])

# %% tags=["draw"]
texts = [
    (
        r.model,
        f"{r.trained_on} → {r.tested_on}",
        r.context_seconds,
        percent(r.accuracy, r.ci_low, r.ci_high),
    )
    for r in transfer.sort_values("tested_on", ascending=False, kind="stable").itertuples()
]
show(run.save(tables.wide(texts, "Model", "Trained → tested"), "transfer_text"))

# %% [markdown]
# Those intervals overlap even where one model beats another on nearly every person. So the claim takes *paired*
# differences, in points: both models lose the same person, and the same seed. Each is a mean over the tasks, and over
# the lengths that both benchmarks have. `same` learnt the kind of event that it is tested on, and `other` did not.
# Where an interval is too wide to tell, more samples would hardly help: halving it takes four times the people.

# %%
CONTRASTS = ["same - blind", "other - blind", "other - shuffled", "other - same"]
both = said[said.groupby("context_seconds").tested_on.transform("nunique") == 2]

contrasts = []
for (tested, own), name in product(both.groupby("tested_on"), dict.fromkeys(n for n, _ in models)):
    same = own.trained_on == tested
    arms = {
        "blind": own.model == "blind",
        "same": (own.model == name) & same,
        "other": (own.model == name) & ~same,
        "shuffled": (own.model == f"{name}-shuffled") & ~same,
    }
    cells = own.assign(task=own.task + own.context_seconds.astype(str))
    cells = pd.concat(cells[chosen].assign(arm=arm) for arm, chosen in arms.items())
    for formula in CONTRASTS if cells.arm.nunique() == len(arms) else ():
        found = 100 * np.array(estimate(cells, methodcaller("eval", formula)))
        contrasts.append((name, tested, formula, cells.seed.nunique(), own.id.nunique(), *found))
columns = ["model", "tested_on", "contrast", "seeds", "n", "points", "ci_low", "ci_high"]
show(run.save(pd.DataFrame(contrasts, columns=columns).round(1), "transfer_contrasts"))

# %% [markdown]
# The classes are not equally hard. A ventricular beat has a shape of its own, and a supraventricular one differs mostly
# in its timing.

# %% tags=["draw"]
own = run.read("predictions/natural").astype({"correct": int})
own = own.query("compared and trained_on == 'natural' and tested_on == 'natural'")
by_class = own.pivot_table("correct", "activity", "model")
by_class = by_class.assign(
    n=own.groupby("activity").id.nunique(), people=own.groupby("activity").participant.nunique()
)
show(run.save(by_class.reset_index(), "natural_classes"), percent=own.model.unique())

# %% [markdown]
# ## What we found


# %% tags=["draw"]
def verdict(over_blind, over_shuffled, loss):
    """By the rules that were set before the run."""
    carried, lost = over_blind.ci_low > 0 and over_shuffled.ci_low > 0, loss.ci_high < 0
    if carried and lost:
        return "inserted needles stand for natural events in part"
    if carried:
        return "something carries over from inserted needles, and we cannot tell if any is lost"
    if lost:
        return "inserted needles teach less than natural events, and we cannot tell if they teach anything"
    return "we cannot tell whether inserted needles stand for natural events"


sentences = []
contrasts = run.read("transfer_contrasts").query("tested_on == 'natural'")
for name, own in contrasts.groupby("model", sort=False):
    found = {r.contrast: r for r in own.itertuples()}
    same, other, loss = found["same - blind"], found["other - blind"], found["other - same"]
    sentences.append(
        f"For {name}, {verdict(other, found['other - shuffled'], loss)}. On natural events it leads blind by "
        f"{in_points(same)} points if it learnt from them, and by {in_points(other)} if it learnt inserted ones: "
        f"a paired difference of {in_points(loss)}."
    )
if sentences:
    sentences.append(
        f"These are means of three tasks in {facts['data']} (n = {same.n}), with intervals over "
        f"{facts['people']['test']} test people and {same.seeds} seed(s)."
    )
run.conclude(
    "natural", " ".join(sentences) or "This run has no model that learnt both kinds of event."
)

# %% [markdown]
# ## Exercises
#
# 1. Change `"counting", near=10` to `"counting", near=100`, under `laptop`. Could you count those beats by eye?
# 2. Change `(0.5, 0.9)` to `(1.2, 1.6)`, so that a needle holds whole beats. Does more carry over to natural events?
#
# Next: [13. The authors' files](13_authors_files.ipynb), on the path *bring your own*.
