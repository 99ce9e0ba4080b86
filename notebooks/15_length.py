# %% [markdown]
# # 15. What length does to retrieval
#
# **Does a longer window, compressed into the same latents, lose the needle?** The box below answers from this run's
# results. The paper's design cannot: its needles are a share of the window, so a needle covers as many latents in two
# hours as in ten seconds. Here needles also keep their length in seconds, and latents may grow with the window. All
# of this is about small [anchored models](14_anchoring.ipynb). `quick` trains only a token scanner.
#
# *Running time on one core: a minute for `quick`, and about 3 hours for `laptop`, which has the whole experiment.*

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
from functools import partial

import numpy as np
import pandas as pd

import tsh
from tsh import plots, tables
from tsh.analysis.retrieval import task_means
from tsh.analysis.stats import interval, resampled_accuracy
from tsh.haystack.timeline import Segment, run_at
from tsh.run import open_run
from tsh.run.scores import joined
from tsh.tables import length_name, show

run = open_run(profile, dataset, data, contexts, settings, from_run, run, preset, model)
study, ANCHORED = run.settings.length, "flamingo-anchored"
run.show("15_length")

# %% [markdown]
# ## Needles in seconds
#
# The setting `duration_seconds` replaces the share `duration`. Gaps and margins then follow the needles, and not the
# window. So the needles of this long window are no longer than those of a short one.

# %%
tile = study.tile_seconds
NEEDLES = {"share": {}, "seconds": {"duration_seconds": study.needle_seconds}}
short = {"difficulty": NEEDLES["seconds"]}

demo = tsh.generate(run.cohort, [tile, 9 * tile], ["counting"], {"val": 20}, **short)
demo[len(demo) - 1].plot()

# %% [markdown]
# ## Tiles, and what a latent is taught
#
# The encoder of notebook 14 cuts any window into 200 frames, so in an hour it would never see a needle of 3 s. That
# would build the fall in. Here it reads *tiles* of a fixed length, at one resolution, and only the number of latents is
# varied. With 72 a tile, they *grow* with the window. With 72 in all, they are *fixed*, and in an hour each has 50 s.
#
# One label a latent would also build the fall in, since a short needle would be outvoted. So a latent is taught every
# activity that is inserted in its stretch, and the hundredths of the tile at which needles start and stop. The
# language model writes a time as a tile and a hundredth too, so a fall cannot come from its tokens. Here is that
# lesson for four latents, by hand and from the library.

# %%
import torch
from sklearn.linear_model import LogisticRegression

from tsh.models.language.teaching import place_labels, stretches

timeline = [Segment("a", 0, 30), Segment("b", 30, 34, True), Segment("a", 34, 100)]
labels, latents = place_labels(timeline, ["a", "b"], places=100), 4
by_hand = (labels[1].view(latents, -1) == 2).any(dim=1)

taught = stretches(labels[None], latents, activities=2)
assert torch.equal(by_hand, taught.needles[0, :, 1] > 0)
for name, places in ("starts", taught.starts[0]), ("stops", taught.stops[0]):
    print(f"[latent, hundredth] at which b {name}:", places.nonzero().tolist())

# %% [markdown]
# ## Four arms
#
# Needles are a share or in seconds, and latents are fixed or growing. Each arm gets a model of its own at each length,
# with the same numbers of samples and steps. A longer window also has more places for a false alarm, so we add the
# clean test: at one length, with needles in seconds, the number of latents alone is varied.
#
# Long windows are dear to train on, so all arms start from one model that has learnt the three tasks on two tiles. They
# keep its language model and its patches, and learn their latents anew, so that no number of latents has a head start.

# %%
benchmark = partial(run.benchmark, stitch=True)  # few cohorts have unbroken windows this long
three_tasks = partial(benchmark, tasks=["existence", "localization", "counting"])
anchored, trains = run.settings.model(ANCHORED), ANCHORED in run.settings.anchored_models()

plan = []
for needles in NEEDLES:
    for seconds in study.contexts:
        plan.append((needles, "fixed", seconds, max(1, round(study.latents * tile / seconds))))
        plan.append((needles, "growing", seconds, study.latents))
plan += [("seconds", "swept", study.sweep.seconds, count) for count in study.sweep.latents]
plan = pd.DataFrame(plan, columns=["needles", "latents", "seconds", "a_tile"])
plan["name"] = [f"length-{r.needles}-{r.seconds:g}s-{r.a_tile}" for r in plan.itertuples()]
plan = plan.loc[[trains and run.can_fit(name) for name in plan.name]]
show(plan.drop(columns="name"))


# %%
def tiled(changes, a_tile):
    encoder = {"latents": int(a_tile), "anchoring": {"tile_seconds": tile}}
    return anchored.changed(**changes).changed(encoder=encoder)


if len(plan):
    config = tiled(study.start, study.latents)
    sizes = {"train": config.training.samples, "val": study.sizes["val"]}
    first = run.fit("length-start", config, three_tasks(contexts=[2 * tile], sizes=sizes, **short))

models = {}
for arm in plan.drop_duplicates("name").itertuples():  # in one tile, fixed and growing are the same
    bench = three_tasks(contexts=[arm.seconds], sizes=study.sizes, difficulty=NEEDLES[arm.needles])
    config = tiled(study.changes, arm.a_tile).changed(training={"init": str(first.folder)})
    models[arm.name] = run.fit(arm.name, config, bench), bench


# %%
def beside_controls(name, fitted, bench):
    return joined([run.score(name, fitted, bench), run.baselines(bench, ["blind"])])


results, outputs = [], []
for arm in plan.itertuples():
    rows, said = beside_controls(ANCHORED, *models[arm.name])
    count = arm.a_tile * int(np.ceil(arm.seconds / tile))
    keys = {"needles": arm.needles, "latents": arm.latents, "latent_count": count}
    results.append(rows.assign(**keys, name=arm.name))
    outputs.append(said.assign(**keys))
if results:
    run.save(pd.concat(results), "length_arms")
    run.save(pd.concat(outputs), "predictions/length")

# %% [markdown]
# The thesis predicts a fall for needles in seconds with fixed latents, and a smaller one if latents grow. The left
# panel is a control: there a needle covers enough latents at every length, so growing them should change nothing.
# The table has the *contrasts*: differences of mean accuracy in points, paired where two models saw the same samples.

# %% tags=["draw"]
has_arms = bool(study.contexts) and run.has("length_arms")
if has_arms:
    arms = run.read("length_arms")
    figure, panels = plots.new_figure(1, 2, 3.1, sharey=True)
    for panel, (needles, own) in zip(panels, arms.groupby("needles", sort=False), strict=True):
        growing = own.query("latents == 'growing' and model != 'blind'")
        growing = growing.replace({"model": {"anchored": "anchored-growing-latents"}}, regex=True)
        plots.draw_means(panel, pd.concat([own[own.latents == "fixed"], growing]))
        panel.set_title("Needles as a share" if needles == "share" else "Needles in seconds")
        panel.label_outer()
    plots.legend_below(figure, columns=3)
    run.save(figure, "length", tables.results_note(arms))


# %% tags=["draw"]
def contrast(text, one, other):
    a, b = (rows.groupby("id").correct.mean().astype(float) for rows in (one, other))
    error = (a - b).sem() if a.index.equals(b.index) else np.hypot(a.sem(), b.sem())
    difference = 100 * (a.mean() - b.mean())
    return text, len(a), difference, difference - 196 * error, difference + 196 * error


contrasts = []
if has_arms:
    said = run.read("predictions/length").query("model == @ANCHORED")
    least, most, swept = min(study.contexts), max(study.contexts), study.sweep.seconds
    for needles, own in said.groupby("needles", sort=False):
        cells = dict(list(own.groupby(["latents", "context_seconds"])))
        for latents in "fixed", "growing":
            text = f"{needles}, {latents}: {length_name(most)} less {length_name(least)}"
            contrasts.append(contrast(text, cells[latents, most], cells[latents, least]))
        text = f"{needles}, {length_name(most)}: fixed less growing"
        contrasts.append(contrast(text, cells["fixed", most], cells["growing", most]))
    one_length = said.query("needles == 'seconds' and context_seconds == @swept")
    sweep = list(one_length.groupby("latent_count"))
    for count, rows in sweep[:-1]:
        text = f"seconds, {length_name(swept)}: {count} latents less {sweep[-1][0]}"
        contrasts.append(contrast(text, rows, sweep[-1][1]))
contrasts = pd.DataFrame(contrasts, columns=["contrast", "n", "points", "ci_low", "ci_high"])
show(run.save(contrasts.round(1), "length_contrasts"))

# %% [markdown]
# ## Lost, or only not found?
#
# A wrong answer may mean that the needle is gone from the latents, or that the language model fails to find it there.
# A linear *probe* tells the two apart, as it is told where to look. From each sample we take the latents at the start,
# middle and stop of each needle. From two tiles we also take those that hold no needle, at a seam or elsewhere.


# %%
def latents_to_probe(bridge, sample, rng):
    tiles = bridge.tiles(sample.signal)
    count, size, rows, taken = len(bridge.places), len(tiles[0]), [], set()
    for activity, start, stop, _ in (s for s in sample.timeline if s.inserted):
        at = np.minimum([start, (start + stop) // 2, stop], sample.scene.n - 1) * 100 // size
        places = (2 * at + 1) * count // 200
        rows += zip(["start", "middle", "stop"], places, at, [activity] * 3, strict=True)
        taken.update(range(places[0], places[2] + 1))
    seams = np.cumsum([b - a for a, b in sample.recipe.background])[:-1] * count // size
    for other in np.unique(rng.integers(len(tiles), size=2)):
        free = sorted({*range(other * count, (other + 1) * count)} - taken)
        rows += [("empty", place, 0, "") for place in free]
    table = pd.DataFrame(rows, columns=["part", "place", "hundredth", "activity"])
    wanted, index = np.unique(table.place // count, return_inverse=True)
    frames = [bridge.encoder.measure_once(torch.from_numpy(tile)) for tile in tiles[wanted]]
    read = bridge.encoder.encode_stretches([one.to(bridge.places.device) for one in frames])
    latents = list(read.numpy(force=True)[index, table.place % count])
    return table.assign(latent=latents, seam=table.place.isin(seams))


# %% [markdown]
# One probe names the needle, and two say when it starts and stops. A fourth raises an alarm for latents that hold a
# needle. Its threshold finds four in five of those, and we count its false alarms. The table sets these beside each
# model's percent correct. A needle that is named and not placed has lost where it is, and not what it is.


# %%
def learn(rows, truth):
    return LogisticRegression(C=0.3, tol=3e-3, max_iter=500).fit(np.stack(rows.latent), truth)


def probed(bridge, bench, split):
    rng, ids = np.random.default_rng(0), bench.rows_of(split).groupby("task").head(300).id
    rows = pd.concat([latents_to_probe(bridge, bench[i], rng) for i in ids])
    return {part: own.reset_index() for part, own in rows.groupby("part")}


def guess_time(known, new):
    within = learn(known, known.hundredth % 100).predict(np.stack(new.latent))
    return new.hundredth // 100 * 100 + within


# %%
def probe(fitted, bench):
    known, new = (probed(fitted.model.network.bridge, bench, split) for split in ("train", "test"))
    seen, unseen, empty = known["middle"], new["middle"], new["empty"]
    named = learn(seen, seen.activity).predict(np.stack(unseen.latent)) == unseen.activity

    starts, stops = ([guess_time(known[e], new[e]), new[e].hundredth] for e in ("start", "stop"))
    overlap = np.minimum(*stops) - np.maximum(*starts)
    placed = overlap >= (np.maximum(*stops) - np.minimum(*starts)) / 2

    both = pd.concat([seen, known["empty"][:: 1 + len(known["empty"]) // 10_000]])
    alarm = learn(both, both.part == "middle").decision_function
    raised = alarm(np.stack(empty.latent)) > np.quantile(alarm(np.stack(unseen.latent)), 0.2)

    found = {"named": named, "placed": placed, "named and placed": named & placed}
    found |= {"alarm at a seam": raised[empty.seam], "alarm elsewhere": raised[~empty.seam]}
    rows = [(name, len(hits), pd.Series(hits).mean()) for name, hits in found.items()]
    return pd.DataFrame(rows, columns=["probe", "n", "share"])


trained = [name for name, (fitted, _) in models.items() if fitted.status == "ok"]
probes = [run.compute(probe, *models[name]).assign(name=name) for name in trained]
if probes:
    run.save(pd.concat(probes), "length_probes")

# %% tags=["draw"]
detail = pd.DataFrame()
if has_arms:
    own = arms.query("model == @ANCHORED").merge(run.read("length_probes"), on="name")
    keys = ["needles", "context_seconds", "latent_count"]
    parts = own.pivot_table("accuracy", keys, "task"), own.pivot_table("share", keys, "probe")
    detail = (100 * pd.concat(parts, axis=1)).round(1).rename(index=length_name, level=1)
    detail = run.save(detail.reset_index(names=["needles", "length", "latents"]), "length_text")
show(detail)

# %% [markdown]
# ## A scanner
#
# Can such needles be found in a day at all? The *scanner* is the segmenter of [notebook 9](09_segmenter.ipynb), slid
# along the recording a tile at a time. It keeps the 40 likeliest places, and weighs them against the number of places
# in the whole window, so that a longer window needs stronger evidence. Like the segmenter, it learns from timelines,
# recognises our wordings and uses the solver. It is a reference, and no language model.
#
# A stitched day repeats itself, and a needle is the one thing in it that does not. The scanner reads each tile alone,
# so it cannot use that. To be sure, it also learns a **simulated** cohort, which repeats little in two hours.

# %%
scanners, scans, config = {}, [], run.settings.scanner()
if study.scans and run.settings.segment:
    scanners["scanner"] = run.cohort, config, study.scans
if scanners and study.simulated and run.cohort.name != "simulated":
    cohort = tsh.load_cohort("simulated", **study.simulated)
    brief = config.changed(steps=-(-config.steps // 3))
    scanners["scanner-simulated"] = cohort, brief, [(tile, 30), (72 * tile, 30)]

for name in filter(run.can_fit, scanners):
    cohort, config, lengths = scanners[name]
    ten_tasks = partial(benchmark, tasks=tsh.TASKS, cohort=cohort, **short)
    fitted = run.fit(name, config, ten_tasks(contexts=[tile, 9 * tile]))
    for seconds, size in lengths:
        bench = ten_tasks(contexts=[seconds], sizes={"train": 300, "val": 50, "test": size})
        rows, said = beside_controls("scanner", fitted, bench)
        scans.append((rows, said.assign(dataset=cohort.name)))
if scans:
    run.save(pd.concat([rows for rows, _ in scans]), "scanner")
    run.save(pd.concat([said for _, said in scans]), "predictions/scanner")

# %% tags=["draw"]
summary, parts = pd.DataFrame(), [arms.query("latents != 'swept'")] if has_arms else []
if run.has("scanner"):
    scanned = run.read("scanner")
    own = scanned[scanned.dataset == scanned.dataset[0]]
    run.save(plots.plot_means(own), "scanner", f"needles in seconds; {tables.results_note(own)}")
    parts.append(own.assign(needles="seconds", latents="growing"))
    means = scanned.groupby("dataset").apply(task_means).filter(regex="^(?!lenient)")
    summary = means.reset_index("dataset")
    run.save(summary[summary.model == "scanner"], "scanner_means")

keys = ["model", "needles", "latents", "task", "context_seconds"]
scores = ["n", "accuracy", "ci_low", "ci_high", "repeated", "status"]
columns = [*keys, *scores, "latent_count", "dataset", "model_size"]
length = pd.concat(parts or [pd.DataFrame()]).reindex(columns=columns).drop_duplicates(keys)
run.save(length, "length")  # the arms and the scanner in one file
show(summary, percent=["accuracy", "ci_low", "ci_high", "stitched"])

# %% [markdown]
# ## Other people, other seeds
#
# Every interval above treats test samples as independent, though all come from a few people and one training run.
# `generate(..., fold=k)` moves the splits. So we train the model of notebook 14 on all ten tasks in a window of one
# tile, for several folds, each with its own seed. `gain` is over the better of the two controls. `one_person` is the
# accuracy on samples whose background is one person's, and its interval resamples those people.


# %%
def background_of(sample):
    people = {run_at(sample.cohort, row).participant for row, _ in sample.recipe.background}
    return people.pop() if len(people) == 1 else None


by_fold = []
for fold in (fold for fold in study.folds if trains and run.can_fit(f"length-fold-{fold}")):
    bench, seed = benchmark(contexts=[tile], fold=fold), (run.settings.seed + fold) % 2**32
    fitted = run.fit(f"length-fold-{fold}", anchored.changed(**study.fold_changes), bench, seed)
    said = beside_controls(ANCHORED, fitted, bench).predictions
    by_fold.append(said.assign(fold=fold, participant=[background_of(bench[i]) for i in said.id]))
if by_fold:
    run.save(pd.concat(by_fold), "predictions/folds")

# %% tags=["draw"]
spread = pd.DataFrame()
if study.folds and run.has("predictions/folds"):
    said = run.read("predictions/folds")
    spread = said.pivot_table("correct", "fold", "model")
    spread.columns = ["blind", "accuracy", "shuffled"]
    spread["gain"] = spread.accuracy - spread[["blind", "shuffled"]].max(axis=1)
    own = said.query("model == @ANCHORED")
    for fold, rows in own.dropna(subset="participant").groupby("fold"):
        draws = resampled_accuracy(rows.assign(task="all"))
        spread.loc[fold, ["one_person", "people_low", "people_high"]] = interval(draws)
    spread = run.save(spread.assign(n=own.groupby("fold").size()).reset_index(), "folds")
    people = own.groupby(["fold", "participant"]).correct.agg(n="size", right="sum")
    run.save(people.eval("accuracy = right / n").reset_index(), "folds_people")
show(spread, percent=spread.columns.difference(["fold", "n"]))

# %% [markdown]
# ## What we found


# %% tags=["draw"]
def points(r):
    return f"{r.points:+.1f} points ({r.ci_low:+.1f} to {r.ci_high:+.1f})".replace("-", "−")


finding = "This run trains none of the four arms, so it cannot answer the question."
if has_arms:
    _, _, control, fixed, growing, cost = contrasts.head(6).itertuples()
    verdict = "loses" if fixed.ci_high < 0 else "is not shown to lose"
    finding = (
        f"Length {verdict} needles that keep their length in seconds. From {length_name(least)} to "
        f"{length_name(most)}, a small anchored Flamingo's accuracy changes by {points(fixed)} with fixed "
        f"latents, and by {points(growing)} with growing ones (n = {cost.n}, three tasks). At {length_name(most)}, "
        f"fixing the latents changes it by {points(cost)}, and by {points(control)} for needles as a share."
    )
    if not control.ci_low <= 0 <= control.ci_high:
        finding += " The last should be nought, so how much compression explains is not settled."
run.conclude("length", finding)

# %% [markdown]
# ## Exercises
#
# 1. Change `[tile, 9 * tile], ["counting"]` to `[tile, 36 * tile], ["counting"]`. Can you still see the needles in
#    the picture?
# 2. Change `places=100), 4` to `places=100), 2`. The needle now fills a twelfth of its latent's stretch. What would
#    one label a latent have said?
#
# Next: [18. The event reader](18_event_reader.ipynb), on the path *beyond the paper*.
