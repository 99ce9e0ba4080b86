# %% [markdown]
# # 8. Classification
#
# **Does a longer window make an activity easier to name, even though it is more compressed?** This is the other half
# of the paper's thesis (appendix A): no needles, just one label for a whole window. Here both architectures do read
# the signal. But the paper's curriculum gives longer windows more training too, so a rise with length is not proof.
#
# *Running time on one core: about 2 minutes for `quick` and 12 for `laptop`. A second time takes seconds.*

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
from math import ceil

import numpy as np
import pandas as pd

from tsh import plots, tables
from tsh.analysis.classification import confusion, labelled, resampled_scores, summary
from tsh.analysis.published import published_facts, published_table
from tsh.analysis.stats import interval
from tsh.run import open_run
from tsh.tables import length_name, listed, percent, show, wide

run = open_run(profile, dataset, data, contexts, settings, from_run, run, preset, model)
run.show("08_classification")

# %% [markdown]
# ## Windows
#
# Each recording is cut into windows that do not overlap. A window gets the activity that covers at least 60% of it,
# and is dropped if there is none. Only row numbers are kept; a window's signal is filtered down to 50 Hz when it is
# read.

# %%
from tsh.benchmark.windows import classification_benchmark, index_windows

cohort, plan, seed = run.cohort, run.settings.classification, run.settings.seed


def windows_of(seconds):
    return classification_benchmark(cohort, seconds, plan.sizes, plan.stitched_sizes, seed)


windows = {seconds: windows_of(seconds) for seconds in plan.contexts}
window = windows[plan.contexts[-1]][0]
window.plot()

# %% [markdown]
# Here is the rule by hand, for the cohort's first windows: count the rows that each label covers.

# %%
from tsh.haystack.timeline import labels_of

size = max(1, round(plan.contexts[0] * cohort.rate))
indexed = index_windows(cohort, plan.contexts[0]).windows.set_index("row").activity
for start in indexed.index[:50]:
    timeline = pd.DataFrame(labels_of(cohort, [(start, start + size)]))
    covered = (timeline.stop - timeline.start).groupby(timeline.activity).sum()
    assert covered.idxmax() == indexed[start] and covered.max() >= 0.6 * size - 1e-9
print(f"Windows of {size} rows start at rows", *indexed.index[:4], "...")

# %% [markdown]
# These are all the recorded windows that have a majority, our Table 3. On Capture-24 the table also counts by the
# authors' looser rule (60% labelled, and 60% of *that* one activity), beside their own count, as a check of our ingest.

# %%
theirs, lines = published_table(3).set_index("context_seconds").total, []
for seconds in plan.contexts:
    natural, by_authors_rule = index_windows(cohort, seconds)
    line = {split.title(): n for split, n in natural.split.value_counts(sort=False).items()}
    line["Total"] = len(natural)
    if cohort.name == "capture24":
        line["By the authors' rule"] = by_authors_rule
    if cohort.name == "capture24" and seconds in theirs:
        line |= {"Published": theirs[seconds], "Difference": by_authors_rule - theirs[seconds]}
    lines.append({"Context": length_name(seconds)} | {key: f"{n:,}" for key, n in line.items()})
show(run.save(pd.DataFrame(lines), "table03"))

# %% [markdown]
# Short windows are plentiful, so they are sampled down to a cap (Table 4). Where recorded windows lack most activities,
# as beyond selfBACK's three-minute bouts, we stitch them from one person's bouts. Such windows repeat their signal.
# They are labelled wherever they appear, and no verdict rests on them.


# %%
def how_chosen(rows, cap):
    if rows.stitched.any():
        return f"{len(rows):,} (stitched, {rows.repeated.mean():.0%} repeated)"
    return f"{len(rows):,} ({'random' if len(rows) == cap else 'all'})"


lines = [
    {"Context": length_name(seconds)}
    | {split.title(): how_chosen(own.rows_of(split), cap) for split, cap in plan.sizes.items()}
    for seconds, own in windows.items()
]
show(run.save(pd.DataFrame(lines), "table04"))

# %% [markdown]
# These are the classes of the test windows (Table 7). Those of the other two splits are saved as Tables 5 and 6.

# %%
headings = {
    seconds: length_name(seconds) + (" (stitched)" if own.table.stitched.any() else "")
    for seconds, own in windows.items()
}
for split, name in ("train", "table05"), ("val", "table06"), ("test", "table07"):
    counts = {headings[s]: own.rows_of(split).answer.value_counts() for s, own in windows.items()}
    counts = pd.DataFrame(counts).fillna(0).astype(int)
    counts = counts.sort_values(counts.columns[0], ascending=False, kind="stable")
    texts = counts.map("{:,}".format) + (counts / counts.sum()).map(" ({:.1%})".format)
    texts.loc["Total"] = counts.sum().map("{:,}".format)
    classes = run.save(texts.rename_axis("Activity").reset_index(), name)
show(classes)

# %% [markdown]
# ## The curriculum
#
# Both architectures answer in text, and go through the same training code as for retrieval. Each learns the shortest
# windows first, and every longer stage starts from the checkpoint before. Flamingo's table of positions is stretched
# to a row for every patch of the new length, and goes on training.


# %%
def patches_in(seconds, config, rate=50):
    return ceil(seconds * rate / config.encoder.patch)


def fit_stage(name, config, seconds):
    if config.encoder.architecture == "flamingo":
        config = config.changed(encoder={"positions": patches_in(seconds, config)})
    return run.fit(name, config, windows.get(seconds) or windows_of(seconds))


def curriculum(name):
    config, stages = configs[name], {}
    for seconds in (seconds for seconds in plan.contexts if seconds <= config.longest):
        stages[seconds] = stage = fit_stage(f"classify-{name}-{seconds:g}s", config, seconds)
        if stage.status != "ok":  # later stages would start from this one, and are longer still
            return stages | {later: stage for later in plan.contexts if later > seconds}
        config = config.changed(training={"init": str(stage.folder)})
    return stages


# %% [markdown]
# Any encoder of your own in the setting `models` takes the same curriculum, with the changes that the profile makes
# to Flamingo for classification.

# %%
configs = {name: run.settings.classifier(name) for name in plan.models}
functions = {n: own for n, own in run.own_models.items() if isinstance(own, str) or callable(own)}
for name in [name for name in run.own_models if name not in functions]:
    changes = {key: plan.flamingo[key] for key in plan.flamingo.keys() - {"encoder"}}
    configs[name] = run.own_models[name].changed(**changes)
stages = {name: curriculum(name) for name in configs}

# %% [markdown]
# We add the two baselines that the field would expect. `majority` always names the commonest class. `xgboost` reads
# ordinary features of the window: levels, spreads and spectra. Every output is kept, and one that names no activity
# is wrong.

# %%
from tsh.models.classifiers import baseline_outputs

predictions, statuses, sizes = {}, {}, {}


def classify(name, model, own):
    (seconds,) = own.settings["contexts"]
    outputs, reasons = run.ask(model, own)
    statuses[name, seconds] = next(iter(reasons.values()), "ok")
    sizes[name, seconds] = getattr(model, "size", "user-supplied")
    if not reasons:
        predictions[name, seconds] = labelled(own, outputs)


for name in "majority", "xgboost":
    for seconds, own in windows.items():
        predictions[name, seconds] = labelled(own, run.compute(baseline_outputs, name, own))
        statuses[name, seconds], sizes[name, seconds] = "ok", "no network"
for name in *configs, *functions:
    for seconds, own in windows.items():
        statuses[name, seconds] = "outside the profile's budget"
        if classifier := functions.get(name) or stages[name].get(seconds):
            classify(name, classifier, own)
for (name, seconds), own in predictions.items():
    run.keep(own, f"classify-{name}-{seconds:g}s")

# %% [markdown]
# ## Macro-F1, by hand
#
# A class's F1 is twice its right answers, over the number of times that it was true plus the number of times that it
# was answered. *Macro-F1* is the mean over classes, so a rare class counts as much as a common one.


# %%
def scores_of(own):
    return resampled_scores(own, cohort.activities, cohort.splits["test"])


own = predictions["xgboost", plan.contexts[0]]
f1 = [
    2
    * ((own.answer == name) & (own.predicted == name)).sum()
    / ((own.answer == name).sum() + (own.predicted == name).sum())
    for name in own.answer.unique()
]
assert np.isclose(np.mean(f1), scores_of(own).macro_f1[0])
print(f"xgboost at {length_name(plan.contexts[0])}: {np.mean(f1):.1%}")

# %% [markdown]
# ## Scores
#
# Windows of one person are alike, so the intervals resample *people*; with few test participants they are rough. Row
# 0 of `scores_of` is the score itself, and the other rows are those resamples.

# %%
scores = {key: scores_of(own) for key, own in predictions.items()}
lines = []
for (name, seconds), status in statuses.items():
    line = {"model": name, "context_seconds": seconds, "status": status}
    if (own := predictions.get((name, seconds))) is not None:
        line |= summary(scores[name, seconds])
        line |= {"n": len(own), "classes": own.answer.nunique(), "stitched": own.stitched.any()}
    lines.append(line | {"dataset": cohort.name, "model_size": sizes.get((name, seconds))})
columns = "model context_seconds n macro_f1 balanced_accuracy macro_f1_low macro_f1_high"
columns += (
    " balanced_accuracy_low balanced_accuracy_high classes stitched dataset model_size status"
)
results = pd.DataFrame(lines, columns=columns.split()).astype({"n": "Int64", "classes": "Int64"})
results = run.save(results, "classification")

# %%
counts = {key: confusion(own, cohort.activities) for key, own in predictions.items()}
stacked = {key: matrix.stack() for key, matrix in counts.items()}
stacked = pd.concat(stacked, names=["model", "context_seconds", "gold", "predicted"])
run.save(stacked.reset_index(name="n"), "confusion")

lines = [
    (*key, activity, n, *interval(scores[key][f"f1:{activity}"]))
    for key, matrix in counts.items()
    for activity, n in matrix.sum(axis=1).items()
]
columns = ["model", "context_seconds", "activity", "n", "f1", "ci_low", "ci_high"]
run.save(pd.DataFrame(lines, columns=columns), "classification_by_class")
run.save({"people": len(cohort.splits["test"])}, "classification_people")

# %% tags=["draw"]
results, published = run.read("classification"), published_table(9)
note = f"{run.read('classification_people')['people']} test participants"
note += "; scaled-down models" if results.model_size.str.startswith("scaled-down").any() else ""
names = {"macro_f1": "Macro-F1", "balanced_accuracy": "Balanced accuracy"}

figure, panels = plots.new_figure(2, 2, 4.4, sharey=True)
for (ours, theirs), (score, title) in zip(panels.T, names.items(), strict=True):
    plots.draw_classification(ours, results, score)
    ours.set(title=f"{title}: ours, 95% intervals", ylabel="%")
    for name, own in published.groupby("model"):
        theirs.plot(own.context_seconds, own[score], **plots.model_line(name))
    plots.length_axis(theirs, published.context_seconds)
    theirs.set(title="Published: Capture-24, 1 to 1.5 B models", ylabel="%")
plots.legend_below(figure)
run.save(results, "figure02a")
run.save(figure, "figure02a", note)

# %% [markdown]
# That is our Figure 2a, and these are its numbers, Table 9. *Balanced accuracy* is the mean over classes of the share
# named rightly.

# %% tags=["draw"]
stitched = map(length_name, results[results.stitched.eq(True)].context_seconds)
marks, texts = {length: f"{length} (stitched)" for length in stitched}, []
for r in results.to_dict("records"):
    for score, title in names.items():
        text = percent(r[score], r[f"{score}_low"], r[f"{score}_high"])
        text = text if r["status"] == "ok" else r["status"].partition(":")[0]
        texts.append((r["model"], title, r["context_seconds"], text))
for r in published.to_dict("records"):
    for score, title in names.items():
        texts.append((r["model"], f"{title}, published", r["context_seconds"], str(r[score])))
show(run.save(wide(texts, "Model", "Score").rename(columns=marks), "table09"))

# %% [markdown]
# ## Which classes are confused?
#
# A row is the true activity, and a column the answer. Look for activities whose signals look alike. F1 for each
# class is saved as Table 8.

# %% tags=["draw"]
confusions = run.read("confusion").query("model != 'majority'")
near = min(confusions.context_seconds, key=lambda seconds: abs(seconds - 10))
groups = confusions[confusions.context_seconds == near].groupby("model", sort=False)
figure, panels = plots.new_figure(1, len(groups), 2.9, sharey=True, squeeze=False)
for panel, (name, own) in zip(panels.flat, groups, strict=True):
    matrix = own.pivot_table("n", "gold", "predicted", sort=False).astype(float)
    plots.heat_map(panel, matrix.div(matrix.sum(axis=1), axis=0))
    panel.set(title=f"{name}, {length_name(near)} (%)", xlabel="answered")
run.save(figure, "confusion", note)

by_class = run.read("classification_by_class").query("model != 'majority' and n > 0")
texts = [
    (r.model, r.activity, r.context_seconds, percent(r.f1, r.ci_low, r.ci_high))
    for r in by_class.itertuples()
]
table8 = run.save(wide(texts, "Model", "Activity").rename(columns=marks), "table08")

# %% [markdown]
# ## Length, or compression?
#
# With a fixed number of latents, a longer context is always a more compressed one, so the paper cannot say which of the
# two matters. We can hold the length still, and train a classifier and a retrieval model for each number of latents in
# the setting `sweep`. These models get no shuffled control, so their retrieval scores alone cannot show that they read
# the signal.

# %%
from tsh.analysis.retrieval import task_means

sweep, flamingo = run.settings.sweep, run.settings.classifier("flamingo")


def classification_line(varied, config, seconds, own):
    latents, f1 = config.encoder.latents, interval(scores_of(own).macro_f1)
    sizes = seconds, latents, patches_in(seconds, config) / latents, len(own)
    return "classification", varied, *sizes, *f1, own.stitched.mean()


def fit_both(latents):
    change = {"encoder": {"latents": latents}}
    finder = run.fit(f"sweep-retrieve-{latents}", run.settings.flamingo.changed(**change), needles)
    return finder, fit_stage(f"sweep-classify-{latents}", flamingo.changed(**change), sweep.seconds)


lines = [
    classification_line("length", flamingo, seconds, own)
    for (name, seconds), own in predictions.items()
    if name == "flamingo"
]
needles = run.benchmark(contexts=[sweep.seconds]) if sweep.latents else None

# %%
for finder, namer in map(fit_both, sweep.latents):
    scored = run.score(finder.folder.name, finder, needles, control=False)
    run.keep(scored.predictions, finder.folder.name)
    latents = finder.config.encoder.latents
    ratio = patches_in(sweep.seconds, finder.config, cohort.rate) / latents
    for r in task_means(scored.rows).itertuples():
        score = r.n, r.accuracy, r.ci_low, r.ci_high, r.stitched
        lines.append(("retrieval", "latents", sweep.seconds, latents, ratio, *score))
    if len(outputs := run.ask(namer, namer.bench).table):
        own = run.keep(labelled(namer.bench, outputs), namer.folder.name)
        lines.append(classification_line("latents", namer.config, sweep.seconds, own))
compression = run.save(
    pd.DataFrame(lines, columns=tables.COMPRESSION), "compression/classification"
)
show(compression, percent=["score", "ci_low", "ci_high", "stitched"])

# %% [markdown]
# ## The paper's claims about classification
#
# Each claim is a difference and a range. It *holds* if our whole 95% interval lies in the range, and *does not hold*
# if none of it does. Both sides of a difference use the same resamples of people. A gain with length does not count
# as holding if the longer stage has also had more training.

# %%
from tsh.analysis.claims import LEVEL, Claim, judge

natural = {key: scores[key].macro_f1 for key, own in predictions.items() if not own.stitched.any()}
their_f1 = published.set_index(["model", "context_seconds"]).macro_f1


def gain(text, quantity, one, other, **bounds):
    ours = 100 * (natural[one] - natural[other]) if {one, other} <= natural.keys() else None
    note = "only stitched windows, or not run" if ours is None else ""
    claim = Claim(text, quantity, their_f1[one] - their_f1[other], ours, note=note, **bounds)
    trained_on = ours is not None and stages[one[0]][one[1]].config.training.init
    if trained_on and "least" in bounds:  # a gain may come from the curriculum alone
        return claim._replace(doubt="the longer stage has also had more training")
    return claim


F, IT, ratio = "flamingo", "itformer", published_facts()["compression"]
kept = gain(f"Compression of {ratio} times keeps it", "the same", (F, 900), (F, 2.56), least=-LEVEL)
most = patches_in(min(900, plan.contexts[-1]), flamingo) / flamingo.encoder.latents
if round(most) < ratio:
    kept = kept._replace(ours=None, note=f"this run compresses at most {most:.0f} times")

# %%
better = "Flamingo classifies better with length"
claims = [
    gain(better, "macro-F1, 15 min less 2.56 s", (F, 900), (F, 2.56), least=0),
    kept,
    gain("It already does by 60 s", "macro-F1, 60 s less 2.56 s", (F, 60), (F, 2.56), least=0),
    gain("ITFormer gains up to 10 s", "macro-F1, 10 s less 2.56 s", (IT, 10), (IT, 2.56), least=0),
    gain("It then degrades", "macro-F1, 5 min less 10 s", (IT, 300), (IT, 10), most=0),
    gain(
        "It is worse than Flamingo", "macro-F1 at 10 s, less Flamingo's", (IT, 10), (F, 10), most=0
    ),
]
show(run.save(judge(claims), "claims/classification").round(1))

# %% [markdown]
# ## What we found

# %% tags=["draw"]
unstitched = results[(results.status == "ok") & results.stitched.eq(False)]
clauses = [
    f"{name} has "
    + listed(
        f"{percent(r.macro_f1, r.macro_f1_low, r.macro_f1_high)} at {length_name(r.context_seconds)}"
        for r in own.itertuples()
    )
    for name, own in unstitched.query("model != 'majority'").groupby("model", sort=False)
]
finding = f"In macro-F1 on unstitched windows, {'; '.join(clauses) or 'no model has a score'}."
caution = "A language model's longer stages have also had more training."
run.conclude("classification", f"{finding} {caution}")

# %% [markdown]
# ## Exercises
#
# 1. Take the curriculum away: change `{"init": str(stage.folder)}` to `{"init": None}`, so that every length starts
#    from nothing. How much of the rise with length is left?
# 2. Change `abs(seconds - 10)` to `abs(seconds - 2)`. Which activities need more than a glance?
#
# The first replaces the saved results of this run, until you undo the change and run it again.
#
# Next: [11. Accuracy against length](11_scaling.ipynb), on the path *the paper reproduced*.
