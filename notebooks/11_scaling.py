# %% [markdown]
# # 11. Accuracy against length
#
# **Does the benchmark reproduce?** In the committed run, our scaled-down versions of the paper's two architectures did
# not learn to read the signal at any length, so they neither confirm nor refute its thesis. Their
# [anchored versions](14_anchoring.ipynb), whose encoders are taught from timelines, did learn. The box below has this
# run's figures, and its verdict on each of the paper's claims follows.
#
# This notebook trains none of our models. It gathers the rows that the others have saved into our Table 2 and Figure
# 2, so `make` runs it last. If this run has scored no model yet, it shows the committed results of `laptop`.
#
# *Running time on one core: under a minute.*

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
import numpy as np
import pandas as pd
import yaml

import tsh
from tsh import plots, tables
from tsh.analysis.claims import FAILS, HOLDS, LEVEL, UNTOLD, Claim, all_of, cell_draws, judge
from tsh.analysis.published import published_facts, published_table2
from tsh.analysis.retrieval import task_means
from tsh.analysis.stats import interval
from tsh.benchmark.summary import wilson
from tsh.run import open_run
from tsh.run.gather import gather, with_results
from tsh.tables import length_name, listed, show, task_name

run = with_results(
    open_run(profile, dataset, data, contexts, settings, from_run, run, preset, model)
)
run.show("11_scaling")

# %% [markdown]
# ## The main result
#
# A `-shuffled` model was given another sample's signal: a model reads only as far as it stands above that line, and
# above `blind`. The paper's needles are a share of their window. If this run has the audit of
# [notebook 10](10_audit.ipynb), a second panel shows what each task gives away to a classifier that never sees the
# signal.

# %% tags=["draw"]
everything = run.save(gather(run, "retrieval"), "retrieval")
rows = everything[everything.preset == everything.preset[0]]  # other presets have their notebooks
note = tables.results_note(rows)

aside = "chance|solver|oracle-untagged|segmenter.*|(flamingo|itformer.*)-shuffled"
shown = rows[~rows.model.str.fullmatch(aside)]
drawn = {"(a) By length": task_means(shown, run.tasks)}
KNOWN = {
    "constant": ("a constant answer", "|"),
    "count": ("knowing the number of needles", "o"),
    "positions": ("knowing their positions and the background", "x"),
}
if run.has("audit"):
    audit = run.read("audit").query("preset == @run.settings.preset and task != 'mean'")
    by_task = audit[audit.view.isin(KNOWN)].groupby(["view", "task"], sort=False)
    by_task = by_task.agg(n=("n", "sum"), accuracy=("accuracy", "mean")).reset_index()
    drawn["(b) Without the signal"] = by_task

# %% tags=["draw"]
figure, panels = plots.new_figure(
    1, len(drawn), 3.9, squeeze=False, width_ratios=[5, 3][: len(drawn)]
)
plots.draw_means(panels[0, 0], shown, run.tasks)
notes = [f"(a) 95% intervals; {tables.results_note(shown)}"]
for panel in panels[0, 1:]:
    for view, own in by_task.groupby("view", sort=False):
        label, marker = KNOWN[view]
        look = {"color": "0.2", "fillstyle": "none", "markersize": 5, "label": label}
        panel.plot(100 * own.accuracy, own.task.map(task_name), marker, **look)
    panel.set(xlabel="accuracy (%, lenient)", xlim=(-3, 103), ylim=panel.get_ylim()[::-1])
    panel.grid(axis="y", color="0.92")
    notes.append(f"(b) all lengths, n = {by_task.n.min():,} a task")
for panel, title in zip(panels.flat, drawn, strict=True):
    panel.set_title(title)
plots.legend_below(figure, columns=3)
run.save(pd.concat(drawn, names=["panel"]).reset_index("panel"), "main")
run.save(figure, "main", "; ".join(notes))

# %% [markdown]
# ## Figure 2: both halves
#
# The paper's thesis is that Flamingo's line rises on the left and falls on the right. These are its own models, with
# their controls and any model of yours.

# %% tags=["draw"]
additions = "solver|oracle-untagged|segmenter.*|(flamingo|itformer)-anchored.*"
originals = rows[~rows.model.str.fullmatch(additions)]
drawn = {"retrieval": task_means(originals, run.tasks)}
figure, (left, right) = plots.new_figure(1, 2, 3.1, sharey=True)
if run.has("classification"):
    drawn["classification"] = run.read("classification")
    plots.draw_classification(left, drawn["classification"], "macro_f1")
else:
    left.text(0.5, 0.5, "Notebook 8 has not run.", ha="center", transform=left.transAxes)
left.set(title="(a) Classification", ylabel="macro-F1 (%)")
plots.draw_means(right, originals, run.tasks, lenient=True)
right.set_title("(b) Retrieval")
plots.legend_below(figure, columns=5)
run.save(pd.concat(drawn, names=["panel"]).reset_index("panel"), "figure02")
run.save(figure, "figure02", tables.results_note(originals))

# %% [markdown]
# ## How an answer is scored
#
# An answer is read by [fixed rules](../docs/benchmark.md#scoring), which allow for how people write. An empty, hedged
# or double answer is wrong, and stays in the count. A time range is right if its *intersection over union* (IoU) with
# the gold range is at least a half. Here the gold range runs from second 58 to 62, across midnight.

# %%
gold = "From 11:59:58:000 PM to 12:00:02:000 AM."
start, stop = 59, 62
iou = max(0, min(stop, 62) - max(start, 58)) / (max(stop, 62) - min(start, 58))

clock = pd.Timestamp("2024-01-01 23:59") + pd.to_timedelta([start, stop], unit="s")
output = f"**Answer:** {clock[0]:%H:%M:%S} - {clock[1]:%H:%M:%S}"
score = tsh.score("localization", gold, output)
assert np.isclose(score.iou, iou) and score.correct == (iou >= 0.5)
print(output, score, sep="\n")

# %% [markdown]
# The authors' scorer does not check which activity is named as the anomaly. Beside their numbers we use the same
# *lenient* rule, and elsewhere the strict one.
#
# ## Beside the published results
#
# Unless this is the `full` profile, the two panels of our Figure 2b differ in data and in model size: compare their
# shapes, not their levels.

# %% tags=["draw"]
run.save(task_means(rows, run.tasks), "figure02b")
run.save(plots.plot_beside_published(rows, run.tasks), "figure02b", note)

# %% tags=["draw"]
printed = tables.retrieval_tables(rows, run.tasks)
for name, table in printed.items():
    run.save(table, name)
show(printed["means"])

# %% [markdown]
# These are the models, with their accuracy over all the samples that each was scored on.

# %% tags=["draw"]
show(printed["models"])

# %% [markdown]
# ## Table 2
#
# Percent correct by the strict rule, for each task and length. A task that is out of line stands out in the pictures.
# The file `table02.csv` adds 95% intervals. Those are over samples, and over seeds if the run has several; they do not
# cover the choice of test participants.

# %% tags=["draw"]
lines = -(-rows.model.nunique() // 3)
figure, panels = plots.new_figure(lines, 3, 2.15 * lines + 0.2, sharey=True, squeeze=False)
for panel in panels.flat[rows.model.nunique() :]:
    panel.remove()
for panel, (name, own) in zip(figure.axes, rows.groupby("model", sort=False), strict=True):
    cells = own.pivot(index="task", columns="context_seconds", values="accuracy")
    cells = cells.reindex(index=rows.task.unique(), columns=sorted(set(rows.context_seconds)))
    cells.columns = [length_name(seconds).replace(" ", "\n") for seconds in cells]
    plots.heat_map(panel, cells.rename(index=task_name))
    panel.tick_params(rotation=0)
    panel.set_title(name)
run.save(rows[["model", "task", "context_seconds", "n", "accuracy"]], "heat_maps")
run.save(figure, "heat_maps", f"percent correct; {note}")

# %% [markdown]
# And here are the paper's own cells, as ours (lenient) / published.

# %% tags=["draw"]
show(printed["table02_published"])

# %% [markdown]
# ## Length, or compression?
#
# In Figure 2 compression grows with the length. Here the length is fixed, and only the number of Flamingo's latents
# varies ([notebook 8](08_classification.ipynb)). `ratio` is patches a latent. The score is macro-F1 or accuracy, and an
# accuracy at the level of `blind`, above, says nothing about compression.

# %% tags=["draw"]
compression = gather(run, "compression").reindex(columns=tables.COMPRESSION)
swept = run.save(compression, "compression").query("varied == 'latents'").drop(columns="varied")
show(swept.sort_values(["kind", "latents"]), percent=["score", "ci_low", "ci_high", "stitched"])

# %% [markdown]
# ## Where is the needle, and how long is it?
#
# Here we keep the samples that turn on one needle: localization, state query, antecedent, and the anomalies that are
# there. All lengths are pooled. A model that favours the ends of its context would show a U on the left.

# %% tags=["draw"]
needles = run.save(gather(run, "needles"), "needles")
if len(needles):
    shown = needles[~needles.model.str.fullmatch(".*-shuffled|solver")].eval("right = n * accuracy")
    labels = {"position": "fifth of the window", "duration": "fifth of the task's durations"}
    figure, panels = plots.new_figure(1, 2, 3.2, sharey=True)
    for panel, (axis, label) in zip(panels, labels.items(), strict=True):
        for index, (name, own) in enumerate(shown[shown.axis == axis].groupby("model", sort=False)):
            sums = own.groupby("fifth")[["right", "n"]].sum().astype(float)
            share, line = (sums.right / sums.n).clip(0, 1), plots.model_line(name, rows.model)
            across = sums.index + 0.03 * (index - shown.model.nunique() / 2)
            plots.errorbar(panel, across, share, *wilson(share, sums.n), label=name, **line)
        panel.set(title=f"By {axis}", xlabel=label, xticks=range(1, 6), ylim=(0, 103))
    panels[0].set_ylabel("accuracy (%), with 95% intervals")
    plots.legend_below(figure, columns=5)
    run.save(figure, "needles", note)

# %% [markdown]
# ## The paper, claim by claim
#
# Each claim is a quantity and a range. It *holds* if our whole 95% interval lies in the range, and *does not hold* if
# none of it does. A verdict is about this run: a scaled-down model that differs from the paper's refutes nothing.
#
# To get an interval for any mean or difference, we draw each cell's accuracy many times, as far as its samples leave
# it in doubt. A *side* of a comparison is a model, some lengths and some tasks.

# %% tags=["draw"]
facts, published = published_facts(), published_table2()
KEYS, LENGTHS = ["model", "task", "context_seconds"], sorted(set(published.context_seconds))
cells = everything.query("status == 'ok' and preset == 'paper'")
draws, cells = cell_draws(cells), cells.set_index(KEYS)


def side(model, lengths=LENGTHS, tasks=tsh.TASKS):
    return pd.MultiIndex.from_product([[model], tasks, lengths])


def ours(keys):  # missing unless this run has every cell
    return draws.reindex(columns=keys).mean(axis=1, skipna=False)


def theirs(keys):  # the anchored models stand against the paper's own
    keys = [(model.removesuffix("-anchored"), *cell) for model, *cell in keys]
    return 100 * published.set_index(KEYS).accuracy[keys].mean()


# %% [markdown]
# An interval may fit a claim for the wrong reason. The verdict is then withheld, and the table says why. For example,
# a model that reads nothing is flat, and finds time ranges hard, whatever the paper says; so a claim about a model can
# hold only if that model beats `blind` by 3 points. And a length with far fewer training samples may be worse for
# that reason alone.


# %% tags=["draw"]
def at_chance(model, lengths):
    lead = ours(side(model, lengths)) - ours(side("blind", lengths))
    return "" if interval(lead)[1] > LEVEL else f"{model} is at the level of blind"


def caveats(*sides):
    counts = [cells.n_train.astype(float).reindex(keys).max() for keys in sides]
    if max(counts) > 2 * min(counts):
        trained = f"trained on {min(counts):,.0f} to {max(counts):,.0f} a cell"
        return {"note": trained, "confounded": True}
    share = cells.stitched.reindex(sides[0]).mean(skipna=False)
    return {"note": "not run" if np.isnan(share) else f"{share:.0%} stitched" if share else ""}


def difference(text, quantity, one, other, **bounds):
    doubt = at_chance(one[0][0], one.union(other).unique(level=2))
    points = theirs(one) - theirs(other), ours(one) - ours(other)
    return Claim(text, quantity, *points, doubt=doubt, **bounds, **caveats(one, other))


# %% [markdown]
# The claims about the two architectures are such differences. `paper/published/claims.yaml` gives each one's sides and
# range. Those about the oracle are of other kinds. Its widest gap between two lengths is that of the two ends that we
# saw, so that noise alone does not widen it.


# %% tags=["draw"]
def architecture_claims(suffix):
    for stated in yaml.safe_load((run.root / "paper/published/claims.yaml").read_text()):
        one = stated["one"] | {"model": stated["one"]["model"] + suffix}
        sides = side(**one), side(**one | stated["less"])
        yield difference(stated["claim"], stated["quantity"], *sides, **stated["needs"])


def oracle_claims(flamingo):
    mean, lowest, highest = (100 * facts["oracle"][key] for key in ("mean", "lowest", "highest"))
    told, each = side("oracle"), [side("oracle", [seconds]) for seconds in LENGTHS]
    doubt = "" if run.settings.dataset == "capture24" else "that level is from other data"
    yield Claim("The oracle does well", "its mean", mean, ours(told), lowest, doubt=doubt)

    means, spread = [ours(keys) for keys in each], highest - lowest
    gap = max(means, key=lambda own: own[0]) - min(means, key=lambda own: own[0])
    gap = gap.where(ours(told).notna())  # some of the lengths would not show it
    limits = {"most": spread, **caveats(told, *each)}
    yield Claim("It is stable across lengths", "best length less worst", spread, gap, **limits)

    lead = mean - theirs(side(flamingo)), ours(told) - ours(side(flamingo))
    small = run.settings.flamingo.backbone == "builtin"
    limits = {"least": 0, "doubt": "a small model may only have trained too little" * small}
    yield Claim(
        "So the encoder is the bottleneck", "oracle's mean less Flamingo's", *lead, **limits
    )

    card, note = f"needs the full model on a {facts['card_gb']} GB card", "see the measured cost"
    yield Claim("ITFormer runs out of memory at 15 min", card, np.nan, None, note=note)


# %% [markdown]
# We judge the claims twice: on the paper's architectures, and on their anchored versions, which have no classifiers.


# %% tags=["draw"]
def all_claims(suffix, rises):
    falls = judge([*architecture_claims(suffix), *oracle_claims(f"flamingo{suffix}")])
    thesis = {
        "claim": "Classification and retrieval diverge",
        "quantity": "Flamingo's gain in one and loss in the other, to 15 min",
        "needs": "both hold",
        "verdict": all_of(rises.verdict[0] if len(rises) else UNTOLD, falls.verdict[0]),
    }
    return pd.concat([rises, falls, pd.DataFrame([thesis])], ignore_index=True)


rises = gather(run, "claims")
unknown = rises.assign(ours=np.nan, ci_low=np.nan, ci_high=np.nan, verdict=UNTOLD, note="not run")
anchored = all_claims("-anchored", unknown)[["ours", "ci_low", "ci_high", "verdict", "note"]]
verdicts = run.save(all_claims("", rises).join(anchored.add_prefix("anchored_")), "claims")


# %% tags=["draw"]
def in_points(value, low, high):
    return "" if pd.isna(value) else f"{value:.1f} ({low:.1f} to {high:.1f})".replace("-", "−")


table = verdicts[["claim", "quantity", "needs"]].rename(columns=str.capitalize)
table["Published"] = verdicts.published.map("{:.1f}".format, na_action="ignore")
table[["Needs", "Published"]] = table[["Needs", "Published"]].replace("-", "−", regex=True)
for score, verdict, own in ("Ours", "Verdict", verdicts), ("Anchored", "Its verdict", anchored):
    table[score] = [*map(in_points, own.ours, own.ci_low, own.ci_high)]
    notes = [f" ({note})" if note else "" for note in own.note.fillna("")]
    table[verdict] = own.verdict.str.removesuffix(" at this scale") + notes
show(run.save(table.rename(columns={"Quantity": "Quantity (points)"}), "claims_text"))

# %% [markdown]
# ## The paper against itself
#
# Some statements in the paper do not match its own tables. These depend on no run, so they are kept beside those
# tables, and a test recomputes each number.

# %% tags=["draw"]
show(run.save(pd.read_csv(run.root / "paper/published/errata.csv"), "errata"))

# %% [markdown]
# ## What we found

# %% tags=["draw"]
courses, aside = [], "chance|solver|oracle-untagged|segmenter-lm|.*-shuffled"
means = task_means(rows, run.tasks)
for name, own in means[~means.model.str.fullmatch(aside)].groupby("model", sort=False):
    ends = own.sort_values("context_seconds").iloc[[0, -1]].drop_duplicates().itertuples()
    scores = listed(f"{r.accuracy:.1%} at {length_name(r.context_seconds)}" for r in ends)
    courses.append(f"{name} {scores}")


def tally(column):
    holding, failing = ((verdicts[column] == verdict).sum() for verdict in (HOLDS, FAILS))
    return f"supports {holding}, contradicts {failing} and cannot tell {len(verdicts) - holding - failing}"


run.conclude(
    "claims",
    f"Mean accuracy in Table 2, at the shortest and the longest length: {'; '.join(courses)}. "
    f"Of {len(verdicts)} claims, this run {tally('verdict')} on the paper's architectures; on the anchored ones it "
    f"{tally('anchored_verdict')}. On the paper's, the thesis that classification and retrieval diverge with length "
    f"{verdicts.verdict.iloc[-1]}.",
)

# %% [markdown]
# ## Exercises
#
# 1. Change `start, stop = 59, 62` to `start, stop = 50, 70`. The range now holds the whole needle. Why is it wrong?
# 2. Change `right, originals, run.tasks,` to `right, originals, ["localization", "comparison", "multi_hop"],` to see
#    only the tasks that a guess cannot answer.
#
# Next: this ends the path *the paper reproduced*. Of the [other two](README.md), *beyond the paper* starts at [9.
# Segment, then reason](09_segmenter.ipynb) and *bring your own* starts at [12. Your model](12_your_model.ipynb).
