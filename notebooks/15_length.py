# %% [markdown]
# # 15. What length does to retrieval
#
# **Does a longer window, compressed into the same latents, lose the needle?** The box below answers in two sentences,
# from this run's results. The paper's design cannot: its needles are a share of the window, so a needle covers as
# many latents in two hours as in ten seconds. Here needles also keep their length in seconds, and latents may grow
# with the window.
#
# All of this is about small anchored models, whose encoders are taught from the timelines of training samples
# ([notebook 14](14_anchoring.ipynb)). `quick` trains only a token scanner; the experiment needs `laptop`.
#
# *Running time on one core: a minute for `quick`, and about 2.6 hours for `laptop`, which takes an hour on two.*

# %% tags=["parameters"]
profile = "quick"  # smoke, quick, laptop or full
dataset = None  # simulated, selfback, capture24, wisdm or csv; None keeps the profile's
data = None  # its zip, folder or file
contexts = None  # seconds, such as [30, 300]
settings = None  # a YAML file, or a dict, that overrides the profile
from_run = None  # score that run's checkpoints, and train nothing
run = None  # names the output folders
preset = None  # paper or hardened
model = None  # a model of your own, as module:function

# %% tags=["draw"]
import numpy as np
import pandas as pd

import tsh
from tsh import plots, tables
from tsh.analysis.retrieval import task_means
from tsh.benchmark.summary import wilson
from tsh.run import open_run
from tsh.tables import length_name, listed, percent, show

run = open_run(profile, dataset, data, contexts, settings, from_run, run, preset, model)
study = run.settings.length
run.show("15_length")

# %% [markdown]
# ## Needles in seconds
#
# The setting `duration_seconds` replaces the share `duration`. Gaps and margins then follow the needles, and not the
# window. Compare the needles of the two kinds as the window grows.

# %%
tile = study.tile_seconds
NEEDLES = {"share": {}, "seconds": {"duration_seconds": study.needle_seconds}}

for kind, difficulty in NEEDLES.items():
    demo = tsh.generate(
        run.cohort, [tile, 9 * tile], ["counting"], {"val": 20}, difficulty=difficulty
    )
    for seconds, rows in demo.table.groupby("context_seconds"):
        spans = [s.stop - s.start for i in rows.id for s in demo[i].timeline if s.inserted]
        least, most = min(spans) / run.cohort.rate, max(spans) / run.cohort.rate
        print(f"{kind}, in {length_name(seconds)}: needles of {least:.1f} to {most:.1f} s")
sample = demo[len(demo) - 1]
sample.plot()

# %% [markdown]
# ## Tiles, and what a latent is taught
#
# The encoder of notebook 14 cuts any window into 200 frames, so in an hour it would never see a needle of 3 s. That
# would build the fall in. Here it reads the window in *tiles* of a fixed length, at one resolution, and only the
# number of latents that a tile gets is varied. With 72 a tile, they *grow* with the window. With 72 in all, they are
# *fixed*, and in an hour each must sum up 50 s.
#
# One label a latent would also build the fall in, since a short needle would be outvoted. So a latent is taught every
# activity that is inserted in its stretch, and the hundredths of the tile at which needles start and stop. Here is
# that lesson for four latents, by hand and from the library.

# %%
import torch

from tsh.haystack.timeline import Segment
from tsh.models.language.teaching import place_labels
from tsh.models.language.tiled import stretches

timeline = [Segment("a", 0, 30), Segment("b", 30, 34, True), Segment("a", 34, 100)]
labels, latents = place_labels(timeline, ["a", "b"], places=100), 4
by_hand = (labels[1].view(latents, -1) == 2).any(dim=1)

taught = stretches(labels[None], latents, activities=2)
assert torch.equal(by_hand, taught.needles[0, :, 1] > 0)
for index in by_hand.nonzero().flatten().tolist():
    start, stop = (int(part[0, index].argmax()) for part in (taught.starts, taught.stops))
    print(f"Latent {index} is taught: b is here, from {start} to {stop}")

# %% [markdown]
# The language model writes a time as two tokens, the tile and the hundredth within it. So a time is as fine in an
# hour as in 100 s, and a fall cannot come from the tokens.
#
# ## Four arms
#
# Needles are a share or in seconds, and latents are fixed or growing. Each arm gets a model of its own at each length,
# with the same numbers of samples and steps. A longer window also has more places for a false alarm, so we add the
# clean test: at one length, with needles in seconds, the number of latents alone is varied.
#
# Long windows are dear to train on. So all arms start from one model that has learnt the three tasks on many windows
# of two tiles. They keep its language model and its patches, and each learns its latents anew, so that no number of
# latents has a head start.

# %%
from functools import partial

TASKS = ["existence", "localization", "counting"]
benchmark = partial(run.benchmark, stitch=True)  # few cohorts have unbroken windows this long
anchored = run.settings.model("flamingo-anchored")
trains = "flamingo-anchored" in run.settings.anchored_models()

plan = []
for needles in NEEDLES:
    for seconds in study.contexts:
        plan.append((needles, "fixed", seconds, max(1, round(study.latents * tile / seconds))))
        plan.append((needles, "growing", seconds, study.latents))
plan += [("seconds", "swept", study.sweep.seconds, count) for count in study.sweep.latents]
plan = pd.DataFrame(plan, columns=["needles", "latents", "context_seconds", "a_tile"])
plan["name"] = [f"length-{r.needles}-{r.context_seconds:g}s-{r.a_tile}" for r in plan.itertuples()]
plan = plan.loc[[trains and run.can_fit(name) for name in plan.name]]
show(plan.drop(columns="name"))

# %%
jobs = (
    plan.drop_duplicates("name").sort_values("context_seconds", ascending=False).set_index("name")
)
benches = {
    name: benchmark(
        contexts=[job.context_seconds],
        tasks=TASKS,
        sizes=study.sizes,
        difficulty=NEEDLES[job.needles],
    )
    for name, job in jobs.iterrows()
}


def tiled(changes, a_tile):
    encoder = {"latents": int(a_tile), "anchoring": {"tile_seconds": tile}}
    return anchored.changed(**changes).changed(encoder=encoder)


def fit_arm(name):
    config = tiled(study.changes, jobs.a_tile[name]).changed(training={"init": str(start.folder)})
    return run.fit(name, config, benches[name])


if len(jobs):
    config = tiled(study.start, study.latents)
    sizes = {"train": config.training.samples, "val": study.sizes["val"]}
    short = benchmark(contexts=[2 * tile], tasks=TASKS, sizes=sizes, difficulty=NEEDLES["seconds"])
    start = run.fit("length-start", config, short)
models = {name: fit_arm(name) for name in jobs.index}

# %% [markdown]
# Each is scored beside itself with another sample's signal, and beside `blind`.

# %%
from tsh.run.scores import joined


def needle_seconds(bench):
    samples = [bench[i] for i in bench.rows_of("test").id]
    return np.mean(
        [(s.stop - s.start) / one.rate for one in samples for s in one.timeline if s.inserted]
    )


results, outputs = [], []
for arm in plan.itertuples():
    bench, keys = benches[arm.name], {"needles": arm.needles, "latents": arm.latents}
    keys["latent_count"] = arm.a_tile * int(np.ceil(arm.context_seconds / tile))
    rows, predictions = joined(
        [run.score("flamingo-anchored", models[arm.name], bench), run.baselines(bench, ["blind"])]
    )
    results.append(rows.assign(**keys, name=arm.name, needle_seconds=needle_seconds(bench)))
    outputs.append(predictions.assign(**keys))
if results:
    run.save(pd.concat(results), "length_arms")
    run.save(pd.concat(outputs), "predictions/length")

# %% [markdown]
# ## Lost, or only not found?
#
# A wrong answer may mean that the needle is gone from the latents, or that the language model fails to find it there.
# A linear *probe* tells the two apart. It is handed the latents at a needle's place, and must name the needle and say
# when it starts and stops. A third probe raises an alarm for latents that hold a needle. Its threshold finds four in
# five of those, and we count its false alarms, at the seams of a stitched background and away from them.


# %%
def probed(bridge, bench, split):
    """The latents at the start, middle and end of each needle; and those of two tiles that hold no needle."""
    rng, count, at_needles, elsewhere = np.random.default_rng(0), len(bridge.places), [], []
    for sample in map(bench.__getitem__, bench.rows_of(split).groupby("task").head(300).id):
        needles, tiles = [s for s in sample.timeline if s.inserted], bridge.tiles(sample.signal)
        rows = np.array([(s.start, (s.start + s.stop) // 2, s.stop) for s in needles]).clip(
            0, sample.scene.n - 1
        )
        hundredths = rows * 100 // bridge.tile
        places = (2 * hundredths + 1) * count // 200
        others = rng.integers(len(tiles), size=2)
        wanted = np.unique([*(places // count).flat, *others])
        with torch.no_grad():
            read = (
                bridge.encoder(bridge.measure(tiles[wanted]).to(bridge.places.device)).cpu().numpy()
            )
        at = read[wanted.searchsorted(places // count), places % count]
        at_needles += [
            (s.activity, *h[::2], *own) for s, h, own in zip(needles, hundredths, at, strict=True)
        ]
        seams = (
            np.cumsum([stop - start for start, stop in sample.recipe.background])[:-1]
            * count
            // bridge.tile
        )
        for place in (np.unique(others)[:, None] * count + np.arange(count)).flat:
            if not ((places[:, 0] <= place) & (place <= places[:, 2])).any():
                elsewhere.append(
                    (place in seams, read[wanted.searchsorted(place // count), place % count])
                )
    columns = ["activity", "start", "stop", "at_start", "at_middle", "at_stop"]
    return pd.DataFrame(at_needles, columns=columns), pd.DataFrame(
        elsewhere, columns=["seam", "latent"]
    )


# %%
def probe(fitted, bench):
    from sklearn.linear_model import LogisticRegression

    def learn(latents, truth):
        return LogisticRegression(C=0.3, tol=3e-3, max_iter=500).fit(np.stack(latents), truth)

    bridge = fitted.model.network.bridge
    (known, known_empty), (new, empty) = (
        probed(bridge, bench, split) for split in ("train", "test")
    )
    named = learn(known.at_middle, known.activity).predict(np.stack(new.at_middle)) == new.activity
    start, stop = (
        new[end] // 100 * 100
        + learn(known[f"at_{end}"], known[end] % 100).predict(np.stack(new[f"at_{end}"]))
        for end in ("start", "stop")
    )
    overlap = np.minimum(stop, new.stop) - np.maximum(start, new.start)
    placed = overlap >= (np.maximum(stop, new.stop) - np.minimum(start, new.start)) / 2
    few = known_empty.latent[:: 1 + len(known_empty) // 10_000]
    alarm = learn([*known.at_middle, *few], [1] * len(known) + [0] * len(few)).decision_function
    raised = pd.Series(
        alarm(np.stack(empty.latent)) > np.quantile(alarm(np.stack(new.at_middle)), 0.2)
    )
    found = {"named": named, "placed": placed, "named and placed": named & placed}
    found |= {"alarm at a seam": raised[empty.seam], "alarm elsewhere": raised[~empty.seam]}
    return pd.DataFrame(
        [(name, len(hits), hits.mean()) for name, hits in found.items()],
        columns=["probe", "n", "share"],
    )


# %%
probes = [
    run.compute(probe, one, benches[name]).assign(name=name)
    for name, one in models.items()
    if one.status == "ok"
]
if probes:
    run.save(pd.concat(probes), "length_probes")

# %% [markdown]
# ## Accuracy against length
#
# The thesis predicts a fall for needles in seconds with fixed latents, and a smaller one if latents grow. In a window
# of one tile, fixed and growing are the same model.

# %% tags=["draw"]
ARM = ["needles", "latents", "latent_count", "needle_seconds", "name"]
KINDS = {
    "share": "needles as a share",
    "seconds": "needles of {:g} to {:g} s".format(*study.needle_seconds),
}
BLIND = plots.model_line("blind")["color"]
has_arms = bool(study.contexts) and run.has("length_arms")

if has_arms:
    arms = run.read("length_arms")
    note = tables.results_note(arms)
    means = (
        arms.groupby(ARM).apply(task_means).reset_index(level=ARM).sort_values("context_seconds")
    )
    figure, panels = plots.new_figure(1, 2, 3.1, sharey=True)
    for panel, (needles, title) in zip(panels, KINDS.items(), strict=True):
        own = arms[(arms.needles == needles) & (arms.latents != "swept")]
        own = own[(own.model != "blind") | (own.latents == "fixed")]  # it is the same in both
        growing = own.model.str.replace("anchored", "anchored-growing-latents")
        plots.draw_means(panel, own.assign(model=own.model.where(own.latents == "fixed", growing)))
        panel.set(title=title.capitalize(), ylabel="mean accuracy, 3 tasks (%)")
        panel.label_outer()
    plots.legend_below(figure, columns=3)
    run.save(figure, "length", note)

# %% [markdown]
# Now against compression itself: how many latents a needle covers, which is its seconds over those of one latent. If
# compression were the only cause, all points would lie on one curve. The joined points are the clean test, at one
# length. On the right is the probe, which is told where to look.

# %% tags=["draw"]
if has_arms:
    reads = means.query("model == 'flamingo-anchored'").drop_duplicates("name")
    reads = reads.eval("covers = needle_seconds * latent_count / context_seconds").sort_values(
        "covers"
    )
    probes = run.read("length_probes")
    probes["ci_low"], probes["ci_high"] = wilson(probes.share, probes.n.astype(float))
    kept = probes.query("probe == 'named and placed'").rename(columns={"share": "accuracy"})
    kept = reads[[*ARM, "context_seconds", "covers"]].merge(kept)
    figure, panels = plots.new_figure(1, 2, 2.6, sharey=True)
    for panel, points in zip(panels, (reads, kept), strict=True):
        for (needles, seconds), r in points.groupby(["needles", "context_seconds"]):
            clean = (needles, seconds) == ("seconds", study.sweep.seconds)
            line = plots.model_line("flamingo-anchored") | {
                "marker": "os^Dv"[sorted({*points.context_seconds}).index(seconds) % 5],
                "linestyle": "-" if clean else "",
            }
            line |= {"markerfacecolor": line["color"] if needles == "seconds" else "white"}
            label = f"{length_name(seconds)}, {needles}"
            plots.errorbar(panel, r.covers, r.accuracy, r.ci_low, r.ci_high, label=label, **line)
        panel.set(xscale="log", xlabel="latents that a needle covers", ylim=(0, 100))
        plots.plain_ticks(panel.xaxis)
    blind = 100 * means.query("model == 'blind'").accuracy
    panels[0].axhspan(blind.min(), blind.max(), color=BLIND, alpha=0.5, label="blind")
    panels[0].set(title="Right answers", ylabel="%")
    panels[1].set_title("Needles that a probe names and places")
    plots.legend_below(figure)
    run.save(
        pd.concat([reads.assign(probe="none: the model's answers"), kept]), "length_compression"
    )
    run.save(figure, "length_compression", note)

# %% [markdown]
# The table has each model's tasks, and the share of its signal that repeats: a long selfBACK window is stitched from
# a few bouts. The last two columns are the probe's false alarms, in percent of latents that hold no needle.

# %% tags=["draw"]
detail = pd.DataFrame()
if has_arms:
    own = arms.query("model == 'flamingo-anchored'").drop_duplicates(["name", "task"])
    detail = own.pivot(index="name", columns="task", values="accuracy")
    detail = detail.assign(repeats=own.groupby("name").repeated.mean())
    detail = detail.join(
        probes.pivot(index="name", columns="probe", values="share")[probes.probe.unique()]
    )
    front = reads.sort_values(["needles", "context_seconds", "latent_count"]).set_index("name")
    front = front[["needles", "context_seconds", "latent_count"]]
    detail = front.assign(context_seconds=front.context_seconds.map(length_name)).join(
        (100 * detail).round(1)
    )
    run.save(
        detail.rename(columns={"context_seconds": "length", "latent_count": "latents"}),
        "length_text",
    )
show(detail)

# %% [markdown]
# Each contrast is a difference of mean accuracy, in points. Two models that saw the same test samples are compared
# sample by sample. An interval covers the choice of test samples, and not the luck of one training run.


# %% tags=["draw"]
def contrast(text, one, other):
    a, b = (
        rows.drop_duplicates("id").set_index("id").correct.astype(float) for rows in (one, other)
    )
    error = (a - b).sem() if {*a.index} == {*b.index} else np.hypot(a.sem(), b.sem())
    difference = 100 * (a.mean() - b.mean())
    return text, len(a), difference, difference - 196 * error, difference + 196 * error


contrasts = []
if has_arms:
    said = run.read("predictions/length").query("model == 'flamingo-anchored'")
    shortest, longest = min(study.contexts), max(study.contexts)
    first, last = (
        said.query("context_seconds == @shortest"),
        said.query("context_seconds == @longest"),
    )
    for needles in KINDS:
        for latents in "fixed", "growing":
            ends = [
                rows.query("needles == @needles and latents == @latents") for rows in (last, first)
            ]
            text = f"{needles}, {latents}: {length_name(longest)} less {length_name(shortest)}"
            contrasts.append(contrast(text, *ends))
        both = [
            last.query("needles == @needles and latents == @kind") for kind in ["fixed", "growing"]
        ]
        contrasts.append(contrast(f"{needles}, {length_name(longest)}: fixed less growing", *both))
    swept = said.query("needles == 'seconds' and context_seconds == @study.sweep.seconds")
    *fewer, (most, richest) = list(swept.groupby("latent_count")) or [(0, swept)]
    for count, rows in fewer:
        text = f"seconds, {length_name(study.sweep.seconds)}: {count} latents less {most}"
        contrasts.append(contrast(text, rows, richest))
contrasts = pd.DataFrame(contrasts, columns=["contrast", "n", "points", "ci_low", "ci_high"])
show(run.save(contrasts.round(1), "length_contrasts"))

# %% [markdown]
# ## A scanner
#
# Can such needles be found in a day at all? The *scanner* is the segmenter of [notebook 9](09_segmenter.ipynb), slid
# along the recording a tile at a time. It keeps the 40 likeliest places, and weighs them against the number of places
# in the whole window, so that a longer window needs stronger evidence. Like the segmenter, it learns from timelines,
# recognises our wordings and uses the solver. It is a reference, and no language model.
#
# A day is slow to scan, so each scan answers twice: its own question, and another sample's as the shuffled control.
# We also note the needles of its likeliest timeline that are not there, and whether they start or stop at a seam.

# %%
from dataclasses import replace


def scan(fitted, bench, ids, reach):
    scanner, rows = fitted.model, []
    for sample, other in zip(
        map(bench.__getitem__, ids), map(bench.__getitem__, [ids[-1], *ids]), strict=False
    ):
        problem = sample.problem
        evidence = scanner.evidence(problem)
        swapped = replace(problem, id=other.id, question=other.question, start=other.start)
        true, seen = (
            [s for s in line if s.inserted]
            for line in (sample.timeline, scanner.timeline(evidence))
        )
        false = [s for s in seen if not any(t.start < s.stop and s.start < t.stop for t in true)]
        seams = np.cumsum([stop - start for start, stop in sample.recipe.background])[:-1]
        at_seams = sum((np.abs(seams[:, None] - s[1:3]) < reach).any() for s in false)
        by_chance = len(false) * min(1, 4 * reach * len(seams) / evidence.n)
        answers = scanner.answer(problem, evidence), other.id, scanner.answer(swapped, evidence)
        rows.append((sample.id, *answers, len(false), at_seams, by_chance))
    return pd.DataFrame(
        rows, columns=["id", "output", "other", "swapped", "false", "at_seams", "by_chance"]
    )


# %%
from tsh.run.asking import Outputs
from tsh.run.scores import score_outputs


def scanner_scores(fitted, cohort, seconds, size):
    options = {"tasks": tsh.TASKS, "difficulty": NEEDLES["seconds"], "cohort": cohort}
    bench = benchmark(contexts=[seconds], sizes={"train": 300, "val": 50, "test": size}, **options)
    cells = bench.rows_of("test").groupby("task").id.agg(sorted)
    near = cohort.rate * study.needle_seconds[0] / 3  # rows from a seam
    found = pd.concat([run.compute(scan, fitted, bench, ids, near) for ids in cells])
    swapped = pd.DataFrame({"id": found.other, "output": found.swapped})
    parts = [
        score_outputs(name, Outputs(table.assign(error=""), {}), bench, fitted, fitted.size)
        for name, table in (("scanner", found[["id", "output"]]), ("scanner-shuffled", swapped))
    ]
    rows, predictions = joined([*parts, run.baselines(bench, ["blind"])])
    return rows.assign(**found[["false", "at_seams", "by_chance"]].mean()), predictions.assign(
        dataset=cohort.name
    )


# %% [markdown]
# A stitched day repeats itself, and a needle is the one thing in it that does not. The scanner reads each tile alone,
# so it cannot use that. To be sure, a second scanner learns and is scored on a **simulated** cohort that is long
# enough to repeat little in two hours.

# %%
cohorts = {"scanner": run.cohort} if study.scans and run.settings.segment else {}
if cohorts and study.simulated and run.cohort.name != "simulated":
    cohorts["scanner-simulated"] = tsh.load_cohort("simulated", **study.simulated)

scans = []
for name, cohort in ((name, cohort) for name, cohort in cohorts.items() if run.can_fit(name)):
    options = {"tasks": tsh.TASKS, "difficulty": NEEDLES["seconds"], "cohort": cohort}
    config, lengths = run.settings.scanner(), study.scans
    if name == "scanner-simulated":
        config, lengths = config.changed(steps=-(-config.steps // 3)), [(tile, 30), (72 * tile, 30)]
    fitted = run.fit(name, config, benchmark(contexts=[tile, 9 * tile], **options))
    scans += [scanner_scores(fitted, cohort, seconds, size) for seconds, size in lengths]
if scans:
    run.save(pd.concat([rows for rows, _ in scans]), "scanner")
    run.save(pd.concat([said for _, said in scans]), "predictions/scanner")

# %% tags=["draw"]
scanned, summary = run.read("scanner") if run.has("scanner") else pd.DataFrame(), pd.DataFrame()
if len(scanned):
    sets = dict(list(scanned.groupby("dataset", sort=False)))
    figure, panels = plots.new_figure(1, len(sets), 2.5, sharey=True, squeeze=False)
    for panel, (name, rows) in zip(panels.flat, sets.items(), strict=True):
        plots.draw_means(panel, rows)
        panel.set_title("SIMULATED data" if name == "simulated" else run.data_label)
    plots.legend_below(figure)
    run.save(figure, "scanner", f"{KINDS['seconds']}; {tables.results_note(scanned)}")

    cell = ["dataset", "context_seconds"]
    summary = (
        scanned.groupby("dataset")
        .apply(task_means)
        .reset_index(level="dataset")
        .query("model == 'scanner'")
    )
    sides = (
        scanned.query("model == 'scanner'")
        .groupby(cell)[["repeated", "false", "at_seams", "by_chance"]]
        .mean()
    )
    summary = summary[[*cell, "n", "accuracy", "ci_low", "ci_high"]].merge(sides.reset_index())
    summary = run.save(summary, "scanner_means")
show(summary.round(3), percent=["accuracy", "ci_low", "ci_high", "repeated"])

# %% [markdown]
# `false` is the number of false needles in a window, and `at_seams` the number of those with an end near a seam.
# `by_chance` is what that would be if seams had nothing to do with it.
#
# The four arms and the scanner go into one result file, `length.csv`.

# %% tags=["draw"]
columns = [
    "model",
    "needles",
    "latents",
    "task",
    "context_seconds",
    "n",
    "accuracy",
    "ci_low",
    "ci_high",
]
columns += ["repeated", "status", "latent_count", "dataset", "model_size"]
parts = [arms.query("latents != 'swept'")] if has_arms else []
if len(scanned):
    parts.append(next(iter(sets.values())).assign(needles="seconds", latents="growing"))
length = pd.concat(parts or [pd.DataFrame()]).reindex(columns=columns).drop_duplicates(columns[:5])
print(len(run.save(length, "length")), "rows")

# %% [markdown]
# ## Other people, other seeds
#
# Every interval above treats test samples as independent, though all come from a few people and one training run.
# `generate(..., fold=k)` moves the splits. So we train the model of notebook 14 on all ten tasks in a window of one
# tile, for several folds, each with its own seed. A sample's needles come from many people, but its background often
# comes from one: for those samples we resample people.

# %%
from tsh.haystack.timeline import run_at

folds = [fold for fold in study.folds if trains and run.can_fit(f"length-fold-{fold}")]
fold_benches = {fold: benchmark(contexts=[tile], fold=fold) for fold in folds}


def fit_fold(fold):
    seed, config = (run.settings.seed + fold) % 2**32, anchored.changed(**study.fold_changes)
    return run.fit(f"length-fold-{fold}", config, fold_benches[fold], seed)


def background_of(sample):
    people = {run_at(sample.cohort, row).participant for row, _ in sample.recipe.background}
    return people.pop() if len(people) == 1 else None


by_fold = []
for fold, fitted in zip(folds, map(fit_fold, folds), strict=True):
    bench = fold_benches[fold]
    said = joined(
        [run.score("flamingo-anchored", fitted, bench), run.baselines(bench, ["blind"])]
    ).predictions
    by_fold.append(said.assign(fold=fold, participant=[background_of(bench[i]) for i in said.id]))
if by_fold:
    run.save(pd.concat(by_fold), "predictions/folds")

# %% tags=["draw"]
spread = pd.DataFrame()
if study.folds and run.has("predictions/folds"):
    said = run.read("predictions/folds")
    spread = said.pivot_table("correct", "fold", "model").set_axis(
        ["blind", "accuracy", "shuffled"], axis=1
    )
    spread["gain"] = spread.accuracy - spread[["blind", "shuffled"]].max(axis=1)
    own = said.query("model == 'flamingo-anchored'")
    people = own.groupby(["fold", "participant"]).correct.agg(n="size", right="sum").reset_index()
    for fold, rows in people.groupby("fold"):
        draws = np.random.default_rng(0).integers(len(rows), size=(2000, len(rows)))
        shares = rows.right.to_numpy()[draws].sum(axis=1) / rows.n.to_numpy()[draws].sum(axis=1)
        spread.loc[fold, ["one_person", "people_low", "people_high"]] = (
            rows.right.sum() / rows.n.sum(),
            *np.quantile(shares, [0.025, 0.975]),
        )
    spread = run.save(spread.assign(n=own.groupby("fold").size()).reset_index(), "folds")

    people = run.save(people.eval("accuracy = right / n"), "folds_people")
    figure, panel = plots.new_figure(height=2.2)
    for fold, r in people.groupby("fold"):
        bounds = wilson(r.accuracy, r.n)
        line = plots.model_line("flamingo-anchored") | {"marker": "os^Dv<"[fold], "linestyle": ""}
        plots.errorbar(panel, r.index, r.accuracy, *bounds, label=f"fold {fold}", **line)
    panel.axhline(100 * spread.blind.mean(), color=BLIND, label="blind")
    panel.axhline(
        100 * spread.shuffled.mean(), color=line["color"], linestyle="--", label="shuffled"
    )
    panel.set_xticks(people.index, people.participant, rotation=90)
    panel.set(xlabel="participant of the background", ylabel="accuracy (%)", ylim=(0, 100))
    figure.legend(loc="outside right center", title="95% intervals")
    sizes = f"n = {people.n.min()} to {people.n.max()}; scaled-down models, encoders taught from timelines"
    run.save(figure, "folds", f"{length_name(study.tile_seconds)}; {sizes}")
show(spread, percent=spread.columns.difference(["fold", "n"]))

# %% [markdown]
# `one_person` is the accuracy on samples whose background is one person's, and the next two columns are its interval
# from resampling those people.
#
# ## What we found


# %% tags=["draw"]
def change(start):
    r = contrasts[contrasts.contrast.str.startswith(start)].iloc[0]
    return f"{r.points:+.1f} points ({r.ci_low:+.1f} to {r.ci_high:+.1f})".replace("-", "−")


sentences = ["This run trains none of the four arms, so it cannot answer the question."]
if has_arms:
    cost = contrasts[contrasts.contrast.str.match("seconds.*fixed less growing")].iloc[0]
    verdict = (
        "costs" if cost.ci_high < 0 else "gains" if cost.ci_low > 0 else "is not shown to cost"
    )
    sentences = [
        f"From {length_name(shortest)} to {length_name(longest)}, a small anchored Flamingo's accuracy on "
        f"{KINDS['seconds']} changes by {change('seconds, fixed')} with fixed latents and by "
        f"{change('seconds, growing')} if they grow with the window, so compression itself {verdict} accuracy: "
        f"{change(cost.contrast)}.",
        f"With the paper's {KINDS['share']}, the changes are {change('share, fixed')} and "
        f"{change('share, growing')} (n = {cost.n} a model, three tasks, 95% intervals).",
    ]
elif len(summary):
    scores = (
        f"{percent(r.accuracy, r.ci_low, r.ci_high)} at {length_name(r.context_seconds)}"
        for r in summary.itertuples()
    )
    sentences.append(f"In percent, its scanner is right on {listed(scores)}.")
run.conclude("length", " ".join(sentences))

# %% [markdown]
# ## Exercises
#
# 1. Change `[tile, 9 * tile], ["counting"]` to `[tile, 36 * tile], ["counting"]`. Can you still see the needles in
#    the picture?
# 2. Change `places=100), 4` to `places=100), 2`. The needle now fills a twelfth of its latent's stretch. What would
#    one label a latent have said?
#
# Next: this ends the path *beyond the paper*. Of the [other two](README.md), *the paper reproduced* starts at [1. The
# data](01_data.ipynb) and *bring your own* starts at [12. Your model](12_your_model.ipynb).
