# %% [markdown]
# # 15. What length does to retrieval
#
# **Does a longer window, compressed into the same latents, lose the needle?** The box below answers from this run's
# results. The paper's design cannot: its needles are a share of the window, so a needle covers as many latents in two
# hours as in ten seconds. Here needles also keep their length in seconds, and latents may grow with the window. All of
# this is about small [anchored models](14_anchoring.ipynb). `quick` trains none of them, but only the *scanner* of the
# last section, for a few steps.
#
# *Running time on one core: a minute for `quick`. `laptop` has the whole experiment, and takes about 45 minutes for
# each seed, and ten more.*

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
from operator import methodcaller

import numpy as np
import pandas as pd

import tsh
from tsh import plots, tables
from tsh.analysis.retrieval import task_means
from tsh.analysis.stats import accuracy_of, estimate, person_of
from tsh.haystack.timeline import Segment
from tsh.run import open_run
from tsh.run.scores import joined
from tsh.tables import in_points, length_name, show, task_name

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
# The encoder of notebook 14 cuts any window into 200 frames, so in an hour it would usually miss a needle of 3 s. That
# would build the fall in. Here it reads *tiles* of a fixed length, at one resolution, and only the number of latents is
# varied. With 72 a tile, they *grow* with the window. With 72 in all, they are *fixed*, and in 15 min each has 12.5 s.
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
# Needles are a share or in seconds, and latents are fixed or growing. Each such *arm* gets a model of its own at each
# length and for each seed, with the same number of samples. Long windows are dear to train on, so the arms of a seed
# start from one model that has learnt the three tasks on two tiles. They keep its language model and its patches, and
# learn their latents anew, so that no number of latents has a head start.
#
# More latents may take longer to learn, so no arm is held to another's steps. Each halves its learning rate whenever
# its validation loss fails to improve. It has *converged* when that has happened `patience` times in a row, and it
# then keeps its best weights. The teaching of its encoder, which comes before that, has a fixed number of steps.
#
# **What counts as an answer.** These rules were written before the run. Each difference is between mean accuracies,
# and its 95% interval covers seeds, people and samples.
#
# 1. **The control.** Needles that are a share cover enough latents at every length. So there, growing latents must
#    not be shown to do worse than fixed ones. If they are, or if an arm has not converged, nothing is settled.
# 2. **Length costs accuracy** if, with needles in seconds and fixed latents, the interval of the change from the
#    shortest window to the longest lies below nought. That change is the *fall*.
# 3. **Compression costs accuracy** if, at the longest length, the interval of fixed less growing latents lies below
#    nought. We ask that of each task too.
# 4. That difference, divided by the fall, is the share that compression explains. It explains **most** of the fall if
#    the share's interval lies above a half, and **less than half** if it lies below. Otherwise we cannot tell.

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


seeds = {seed: end for seed, end in run.study_seeds.items() if run.can_fit(f"length-start{end}")}
benches, models = {}, {name: {} for name in plan.name}
for seed, end in seeds.items() if len(plan) else ():
    config = tiled(study.start, study.latents)
    sizes = {"train": config.training.samples, "val": study.sizes["val"]}
    two_tiles = three_tasks(contexts=[2 * tile], sizes=sizes, **short)
    first = {"init": str(run.fit(f"length-start{end}", config, two_tiles, seed).folder)}
    for arm in plan.drop_duplicates("name").itertuples():  # in one tile, both latents are the same
        options = {"contexts": [arm.seconds], "difficulty": NEEDLES[arm.needles]}
        bench = benches[arm.name] = three_tasks(sizes=study.sizes, **options)
        config = tiled(study.changes, arm.a_tile).changed(training=first)
        models[arm.name][seed] = run.fit(arm.name + end, config, bench, seed)


# %%
def learning(fitted):
    checks = pd.DataFrame(fitted.history, columns=["step", "eval_loss"]).dropna()
    since_best = (checks.eval_loss.cummin() == checks.eval_loss.min()).sum() - 1
    return checks.assign(converged=since_best >= fitted.config.training.patience)


def beside_controls(name, fitted, bench):
    return joined([run.score(name, fitted, bench), run.baselines(bench, ["blind"])])


def with_people(said, bench):
    people = {i: person_of(bench[i]) for i in said.id.unique()}
    seed = said.get("seed", pd.Series(np.nan, said.index)).fillna(run.seeds[0]).astype(int)
    return said.assign(participant=said.id.map(people), seed=seed)


results, outputs, curves = [], [], []
for arm in plan.itertuples():
    rows, said = beside_controls(ANCHORED, models[arm.name], benches[arm.name])
    count = arm.a_tile * int(np.ceil(arm.seconds / tile))
    keys = {"needles": arm.needles, "latents": arm.latents, "latent_count": count}
    curve = pd.concat(learning(one).assign(seed=seed) for seed, one in models[arm.name].items())
    ended = {"steps": curve.groupby("seed").step.max().mean(), "converged": curve.converged.all()}
    ended = pd.DataFrame(ended, rows.index[rows.model != "blind"])
    results.append(rows.assign(**keys, name=arm.name).join(ended))
    outputs.append(with_people(said, benches[arm.name]).assign(**keys))
    curves.append(curve.assign(**keys, context_seconds=arm.seconds))
if results:
    run.save(pd.concat(results), "length_arms")
    run.save(pd.concat(curves), "length_learning")

# %% [markdown]
# The [event reader](18_event_reader.ipynb) spends its tokens on events, and not on time. If this run has scored it, we
# take its answers to the same three tasks, with the same kind of needle. It had other training and more of it, so it
# shows what can be done, and is no fifth arm.

# %%
if results and run.has("predictions/event_reader"):
    reader = run.read("predictions/event_reader").query("model == 'event-reader'")
    for seconds, size in run.settings.day.paper_tests:
        bench = three_tasks(contexts=[seconds], sizes={"test": size}, preset="paper", **short)
        said = with_people(reader[reader.id.isin(bench.table.id)], bench)
        outputs.append(said.assign(needles="seconds", latents="events"))
if results:
    run.save(pd.concat(outputs), "predictions/length")

# %% [markdown]
# ## Did they converge?
#
# Each line is the validation loss of one seed, at the longest length. A line that ends level or rising has nothing
# more to learn from its samples, though more samples might teach it more. The loss counts every token of a reply, so
# it can be lower for a model that gives exacter times and no more right answers.

# %% tags=["draw"]
curves = run.read("length_learning") if study.contexts and run.has("length_arms") else None
has_arms = curves is not None
LINES = {"fixed": ANCHORED, "growing": f"{ANCHORED}-growing-latents"}
TITLES = {"seconds": "Needles in seconds", "share": "Needles as a share"}
if has_arms:
    arms = run.read("length_arms")
    least, most = min(study.contexts), max(study.contexts)
    figure, panels = plots.new_figure(1, 2, 2.4)
    for panel, (needles, title) in zip(panels, TITLES.items(), strict=True):
        own = curves[curves.needles == needles].query(
            "context_seconds == @most and latents in @LINES"
        )
        for (latents, _), line in own.groupby(["latents", "seed"]):
            look = plots.model_line(LINES[latents]) | {"label": f"{latents} latents"}
            panel.plot(line.step, line.eval_loss, **look)
        panel.set(title=f"{title}, {length_name(most)}", xlabel="step", ylabel="validation loss")
    plots.legend_below(figure)
    run.save(figure, "length_learning", "scaled-down models; a line for each seed")

# %% [markdown]
# ## The fall, task by task
#
# The thesis predicts a fall for needles in seconds with fixed latents, and none if latents grow. The lower row is the
# control.

# %% tags=["draw"]
if has_arms:
    answers = run.read("predictions/length")
    views = {"all": answers} | dict(list(answers.groupby("task", sort=False)))
    means, keys = {}, ["needles", "model", "context_seconds"]
    for task, own in views.items():
        growing = own.query("latents == 'growing' and model == @ANCHORED")
        lines = [
            own.query("latents in ['fixed', 'events']"),
            growing.assign(model=LINES["growing"]),
        ]
        means[task] = pd.concat(lines).groupby(keys).apply(accuracy_of)
    means = pd.concat(means, names=["task"]).reset_index()
    stitched = arms.groupby(["needles", "context_seconds"]).stitched.mean().reset_index()
    if run.has("event_reader"):
        longer = run.read("event_reader").query("preset == 'custom' and context_seconds > @most")
        longer = longer.groupby("context_seconds").stitched.mean().reset_index()
        stitched = pd.concat([stitched, longer.assign(needles="seconds")])
    means = run.save(means.merge(stitched, how="left"), "length_means")

    figure, panels = plots.new_figure(2, len(views), 4.6, sharey=True)
    for row, (needles, title) in zip(panels, TITLES.items(), strict=True):
        for panel, task in zip(row, views, strict=True):
            own = means[(means.needles == needles) & (means.task == task)]
            plots.draw_scores(panel, own, ["accuracy", "ci_low", "ci_high"], own.context_seconds)
            panel.set(title="Mean" if task == "all" else task_name(task), xlabel="")
        row[0].set_ylabel(f"{title}\naccuracy (%)")
    plots.legend_below(figure, columns=3)
    note = f"95% intervals over seeds, people and samples; {tables.results_note(arms)}"
    if len(sizes := means.query("model == 'event-reader' and task == 'counting'").n):
        note += f"; the event reader had other training, and {sizes.min():.0f} to {sizes.max():.0f} tests a cell"
    run.save(figure, "length", note)

# %% [markdown]
# The table has the *contrasts*: differences of accuracy, in points. Two models at one length answered the same
# samples, so their difference is paired. The last rows give the share of the fall that compression explains, in
# percent, where there is a clear fall. *Net* first takes off the difference that the control shows.


# %% tags=["draw"]
def change_with_length(needles, latents):
    return f"{needles}, {latents}: {length_name(most)} less {length_name(least)}"


def cost_of_fixing(needles):
    return f"{needles}, {length_name(most)}: fixed less growing"


# %% tags=["draw"]
def contrasts_of(own):
    ends = own.context_seconds.map({least: "short", most: "long"})
    cells = own.assign(arm=own.needles + "_" + own.latents + "_" + ends).dropna(subset="arm")
    formulas, begin = {}, "short" if least < most else "long"
    for needles in "share", "seconds":
        for latents in LINES:
            change = f"{needles}_{latents}_long - {needles}_{latents}_{begin}"
            formulas[change_with_length(needles, latents)] = change
        formulas[cost_of_fixing(needles)] = f"{needles}_fixed_long - {needles}_growing_long"
    fall = formulas[change_with_length("seconds", "fixed")]
    control, cost = formulas[cost_of_fixing("share")], formulas[cost_of_fixing("seconds")]
    if estimate(cells, methodcaller("eval", fall))[2] < 0:
        formulas["share of the fall"] = f"({cost}) / ({fall})"
        formulas["share of the fall, net"] = f"({cost} - ({control})) / ({fall})"
    found = {text: estimate(cells, methodcaller("eval", own)) for text, own in formulas.items()}

    swept = own.query("needles == 'seconds' and context_seconds == @study.sweep.seconds")
    swept, top = swept.assign(arm=swept.latent_count), swept.latent_count.max()
    for count in sorted({*swept.latent_count[swept.latents == "swept"]} - {top}):
        text = f"seconds, {length_name(study.sweep.seconds)}: {count:g} latents less {top:g}"
        found[text] = estimate(swept, lambda means, count=count: means[count] - means[top])
    table = 100 * pd.DataFrame(found, ["points", "ci_low", "ci_high"]).T
    n = cells.id[cells.arm == "seconds_fixed_long"].nunique()
    return table.assign(n=n).rename_axis("contrast")


contrasts = pd.DataFrame(columns=["task", "contrast", "points", "ci_low", "ci_high", "n"])
if has_arms:
    contrasts = {task: contrasts_of(own[own.model == ANCHORED]) for task, own in views.items()}
    contrasts = pd.concat(contrasts, names=["task"]).reset_index()
contrasts = run.save(contrasts.round(1), "length_contrasts")
texts = contrasts.assign(text=[*map(in_points, contrasts.itertuples())])
show(texts.pivot_table("text", "contrast", "task", "first", "", sort=False).reset_index())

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
# needle. Its threshold finds four in five of those, and we count its false alarms. The table sets these, for the first
# seed, beside each arm's percent correct. A needle that is named and not placed has lost where it is, and not
# what it is.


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


firsts = {name: own[run.seeds[0]] for name, own in models.items()}
trained = [name for name, fitted in firsts.items() if fitted.status == "ok"]
probes = [run.compute(probe, firsts[name], benches[name]).assign(name=name) for name in trained]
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
# Can such needles be found in a long window at all? The *scanner* is the segmenter of [notebook 9](09_segmenter.ipynb),
# slid along the recording a tile at a time. It keeps the 40 likeliest places, and weighs them against the number of
# places in the whole window, so that a longer window needs stronger evidence. Like the segmenter, it learns from
# timelines, recognises our wordings and uses the solver. It is a reference, and no language model.
#
# A stitched window repeats itself, and a needle is the one thing in it that does not. The scanner reads each tile
# alone, so it cannot use that. Under `laptop` it also learns a **simulated** cohort, which repeats little in two hours,
# but is far easier.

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

show(summary, percent=["accuracy", "ci_low", "ci_high", "stitched"])

# %% [markdown]
# The file `length.csv` has the arms and the scanner together, with a row for each seed of a cell. Its intervals cover
# that seed's samples alone.

# %% tags=["draw"]
from tsh.benchmark.summary import wilson

arm = ["needles", "latents", "context_seconds", "seed"]
keys = ["model", "needles", "latents", "task", "context_seconds", "seed"]
scores = ["n", "accuracy", "ci_low", "ci_high", "repeated", "status"]
columns = [*keys, *scores, "latent_count", "steps", "converged", "dataset", "model_size"]
cells = pd.concat(parts or [pd.DataFrame(columns=columns)], ignore_index=True)
length = cells[cells.filter(regex="^seed_").isna().all(axis=1)].assign(seed=run.seeds[0])
for column in cells.filter(regex="^seed_"):
    own = cells.assign(seed=int(column.removeprefix("seed_")), accuracy=cells[column])
    length = pd.concat([length, own[own.accuracy.notna()]])
length["ci_low"], length["ci_high"] = wilson(length.accuracy.astype(float), length.n.astype(float))
if has_arms:
    ended = curves.groupby(arm).agg(steps=("step", "max"), converged=("converged", "all"))
    trained = pd.concat(dict.fromkeys([ANCHORED, f"{ANCHORED}-shuffled"], ended))
    length = length.drop(columns=[*ended]).join(trained, on=["model", *arm])
length = run.save(
    length.sort_index(kind="stable").reindex(columns=columns).drop_duplicates(keys), "length"
)

# %% [markdown]
# ## What we found

# %% tags=["draw"]
finding = "This run trains none of the four arms, so it cannot answer the question."
if has_arms:
    overall = {r.contrast: r for r in contrasts.query("task == 'all'").itertuples()}
    fall, growing = (overall[change_with_length("seconds", latents)] for latents in LINES)
    control, cost = overall[cost_of_fixing("share")], overall[cost_of_fixing("seconds")]
    finding = (
        f"Length {'costs' if fall.ci_high < 0 else 'is not shown to cost'} accuracy when needles last seconds. "
        f"From {length_name(least)} to {length_name(most)}, a small anchored Flamingo's accuracy changes by "
        f"{in_points(fall)} points with fixed latents, and by {in_points(growing)} with growing ones (three tasks, "
        f"n = {cost.n:,}, {curves.seed.nunique()} seed(s), {answers.participant.nunique()} people). "
    )
    by_task = contrasts.query("contrast == @cost.contrast and task != 'all'").itertuples()
    finding += (
        f"Compression {'costs' if cost.ci_high < 0 else 'is not shown to cost'} accuracy: at {length_name(most)}, "
        f"fixing the latents changes it by {in_points(cost)}; that is "
        f"{tables.listed(f'{in_points(r)} in {r.task}' for r in by_task)}. "
    )
    settled = curves.converged.all() and control.ci_low <= 0
    if r := overall.get("share of the fall"):
        part = "most" if r.ci_low > 50 else "less than half" if r.ci_high < 50 else None
        share = f"{r.points:.0f}% ({r.ci_low:.0f} to {r.ci_high:.0f}%)".replace("-", "−")
        finding += f"Compression's share of the fall is {share}"
        if settled and part:
            finding += f", so it explains {part}. "
        elif settled:
            finding += ". To tell on which side of a half that lies would take more seeds and test people. "
        else:
            finding += ". "
    ended = curves.drop_duplicates(["needles", "context_seconds", "latent_count", "seed"]).converged
    finding += (
        f"In the control, where fixing the latents should gain nothing, it changes accuracy by {in_points(control)}, "
        f"and {ended.sum()} of the {len(ended)} models converged."
    )
    finding += "" if settled else " So by our rules, what compression explains is not settled."
    finding += f" A latent covers {most / study.latents:.3g} s at most here; harder compression may cost more."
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
