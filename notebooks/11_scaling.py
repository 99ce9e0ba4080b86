# %% [markdown]
# # 11. Accuracy against length
#
# **Does retrieval fall as the window grows, while classification rises, as the paper argues?** Our scaled-down
# versions of its two architectures cannot show it, because they do not read the signal at any length. Their
# [anchored versions](14_anchoring.ipynb), whose encoders are taught from timelines, do read it. The box below has this
# run's figures, and its verdict on each of the paper's claims follows. [Notebook 15](15_length.ipynb) puts the thesis
# to a test that the paper's design cannot make.
#
# This notebook trains none of our models. It gathers the rows that the others have saved into our Table 2 and Figure
# 2, so `make` runs it last. If this run has scored no model yet, it shows the committed results of `laptop`.
#
# *Running time on one core: about a minute.*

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
from html import escape

import numpy as np
import pandas as pd
from IPython.display import HTML

import tsh
from tsh import plots, tables
from tsh.analysis.claims import FAILS, HOLDS, LEVEL, UNTOLD, Claim, all_of, cell_draws, judge
from tsh.analysis.classification import interval
from tsh.analysis.published import published_facts, published_table, published_table2
from tsh.analysis.retrieval import task_means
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
# above `blind`. The paper's needles are a share of their window. If this run has the experiment of
# [notebook 15](15_length.ipynb), a second panel shows needles that keep their length in seconds.

# %% tags=["draw"]
everything = run.save(gather(run, "retrieval"), "retrieval")
rows = everything[everything.preset == everything.preset[0]]  # other presets have their notebooks
note = tables.results_note(rows)

aside = "chance|solver|oracle-untagged|segmenter.*|(flamingo|itformer.*)-shuffled"
shown = {"(a) Needles that grow with the window": rows[~rows.model.str.fullmatch(aside)]}
if run.has("length_arms"):
    title = "(b) Needles of {:g} to {:g} s".format(*run.settings.length.needle_seconds)
    arms = run.read("length_arms").query("needles == 'seconds' and latents != 'swept'")
    arms = arms[(arms.latents == "fixed") | (arms.model == "flamingo-anchored")]
    growing = "flamingo-anchored-growing-latents"
    shown[title] = arms.assign(model=arms.model.where(arms.latents == "fixed", growing))

# %% tags=["draw"]
widths = [3, 2][: len(shown)]
figure, panels = plots.new_figure(
    1, len(shown), 3.3, sharey=True, squeeze=False, width_ratios=widths
)
means = {}
for panel, (title, own) in zip(panels.flat, shown.items(), strict=True):
    own = own[own.task.isin(run.tasks)] if panel is panels[0, 0] else own
    plots.draw_means(panel, own)
    count = own.task.nunique()
    label = f"mean accuracy, {count} tasks (%)" if count > 1 else "accuracy (%)"
    panel.set(title=title, ylabel=label)
    means[title] = task_means(own)
plots.legend_below(figure, columns=3)
run.save(pd.concat(means, names=["panel"]).reset_index("panel"), "main")
run.save(figure, "main", f"95% intervals; {tables.results_note(pd.concat(shown))}")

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
# An answer is read as a person would read it. An empty, hedged or double answer is wrong, and stays in the count. A
# time range is right if its *intersection over union* (IoU) with the gold range is at least a half. Here the gold
# range runs from second 58 to 62, across midnight.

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


# %% tags=["draw"]
def grid_of_panels(count, columns, height):
    lines = -(-count // columns)
    figure, panels = plots.new_figure(
        lines, columns, lines * height + 0.2, sharey=True, squeeze=False
    )
    for panel in panels.flat[count:]:
        panel.remove()
    return figure, panels.flat[:count]


figure, panels = grid_of_panels(rows.model.nunique(), 3, 1.85)
for panel, (name, own) in zip(panels, rows.groupby("model", sort=False), strict=True):
    cells = own.pivot(index="task", columns="context_seconds", values="accuracy")
    cells = cells.reindex(index=rows.task.unique(), columns=sorted(set(rows.context_seconds)))
    plots.heat_map(panel, cells.rename(index=task_name, columns=length_name))
    panel.set_xticklabels(
        [label.get_text().replace(" ", "\n") for label in panel.get_xticklabels()]
    )
    panel.tick_params(rotation=0)
    panel.set_title(name)
run.save(rows[["model", "task", "context_seconds", "n", "accuracy"]], "heat_maps")
run.save(figure, "heat_maps", f"percent correct; {note}")

# %% [markdown]
# The tables add 95% intervals. Those are over samples; they do not cover the choice of test participants or of the
# seed. Click a name to open its table.

# %% tags=["draw"]
folded = dict(list(printed["table02"].groupby("Model", sort=False)))
folded["the paper's own cells, as ours (lenient) / published"] = printed["table02_published"]
HTML(
    "".join(
        f"<details><summary><b>{escape(name)}</b></summary>{show(table).to_html()}</details>"
        for name, table in folded.items()
    )
)

# %% [markdown]
# ## Length, or compression?
#
# On the left, compression grows with the length, as in the paper. On the right the length is fixed, and only the
# number of latents varies ([notebook 8](08_classification.ipynb)).

# %% tags=["draw"]
compression = run.save(
    gather(run, "compression").reindex(columns=tables.COMPRESSION), "compression"
)
axes = [varied for varied in ("length", "latents") if varied in set(compression.varied)]
if axes:
    figure, panels = plots.new_figure(1, len(axes), 2.8, sharey=True, squeeze=False)
    for panel, varied in zip(panels.flat, axes, strict=True):
        for kind, r in compression[compression.varied == varied].groupby("kind"):
            colour, marker = plots.model_line("flamingo")["color"], "o^"[kind == "retrieval"]
            label = f"{kind} ({'accuracy' if kind == 'retrieval' else 'macro-F1'})"
            line = {"color": colour, "marker": marker, "label": label}
            plots.errorbar(panel, r.ratio, r.score, r.ci_low, r.ci_high, **line)
            seams = r[r.stitched > 0.5]
            panel.plot(seams.ratio, 100 * seams.score, marker, color=colour, mfc="white", zorder=3)
        blind = 100 * task_means(rows[rows.model == "blind"], run.tasks).accuracy
        band = {"color": plots.model_line("blind")["color"], "alpha": 0.5, "zorder": 0}
        panel.axhspan(blind.min(), blind.max(), label="blind, in retrieval", **band)
        fixed = (
            length_name(r.context_seconds.max())
            if varied == "latents"
            else f"{r.latents.max()} latents"
        )
        panel.set(title=f"Varying the {varied}, at {fixed}", xscale="log", ylim=(0, 103))
        panel.set(xlabel="compression (patches a latent)", ylabel="Flamingo's score (%)")
        plots.plain_ticks(panel.xaxis)
    legend = {"loc": "outside lower center", "ncols": 3, "title": "hollow: mostly stitched"}
    figure.legend(*panels[0, 0].get_legend_handles_labels(), **legend)
    run.save(figure, "compression", f"95% intervals; {tables.results_note(originals)}")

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
            share, line = (sums.right / sums.n).clip(0, 1), plots.model_line(name)
            across = sums.index + 0.03 * (index - shown.model.nunique() / 2)
            plots.errorbar(panel, across, share, *wilson(share, sums.n), label=name, **line)
        panel.set(title=f"By {axis}", xlabel=label, xticks=range(1, 6), ylim=(0, 103))
    panels[0].set_ylabel("accuracy (%), with 95% intervals")
    plots.legend_below(figure, columns=5)
    run.save(figure, "needles", note)

# %% tags=["draw"]
if len(needles):
    places = shown.query("axis == 'position' and model not in ('chance', 'oracle', 'segmenter-lm')")
    figure, panels = grid_of_panels(places.model.nunique(), 2, 1.3)
    for panel, (name, own) in zip(panels, places.groupby("model", sort=False), strict=True):
        cells = own.pivot(index="fifth", columns="context_seconds", values="accuracy")
        cells = cells.reindex(range(1, 6)).rename(index=lambda k: f"{20 * k - 20}–{20 * k}%")
        plots.heat_map(panel, cells.rename(columns=length_name))
        title = f"{name} (n = {own.n.min()} to {own.n.max()})"
        panel.set(title=title, ylabel="needle's place")
    run.save(places, "needle_maps")
    run.save(figure, "needle_maps", f"percent correct; {note}")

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
cells = everything.query("status == 'ok' and preset == 'paper'")
draws, cells = cell_draws(cells), cells.set_index(["model", "task", "context_seconds"])


def side(model, lengths, tasks=tsh.TASKS):
    return pd.MultiIndex.from_product([[model], tasks, lengths])


def ours(keys):  # missing unless this run has every cell
    return draws.reindex(columns=keys).mean(axis=1, skipna=False)


def theirs(keys):  # the anchored models stand against the paper's own
    keys = [(model.removesuffix("-anchored"), *cell) for model, *cell in keys]
    return 100 * published.set_index(["model", "task", "context_seconds"]).accuracy[keys].mean()


def seams(keys):
    share = cells.stitched.reindex(keys).mean(skipna=False)
    return "not run" if np.isnan(share) else f"{share:.0%} stitched" if share else ""


# %% [markdown]
# Two things can make a verdict empty. A model that reads nothing is flat, and finds time ranges hard, whatever the
# paper says; so a claim about a model can hold only if that model beats `blind` by 3 points. And a length with far
# fewer training samples may be worse for that reason alone.


# %% tags=["draw"]
def at_chance(keys):
    model, lengths = keys[0][0], keys.unique(level=2)
    lead = ours(side(model, lengths)) - ours(side("blind", lengths))
    return "" if interval(lead)[1] > LEVEL else f"{model} is at the level of blind"


def unequal_training(*sides):
    counts = [cells.n_train.astype(float).reindex(keys).max() for keys in sides]
    unequal = max(counts) > 2 * min(counts)
    return (
        {"note": f"trained on {min(counts):,.0f} to {max(counts):,.0f} a cell", "confounded": True}
        if unequal
        else {}
    )


def change(text, quantity, one, other, **bounds):
    difference = theirs(one) - theirs(other), ours(one) - ours(other)
    claim = Claim(
        text, quantity, *difference, note=seams(one), doubt=at_chance(one.union(other)), **bounds
    )
    return claim._replace(**unequal_training(one, other))


# %% tags=["draw"]
lengths = sorted(set(published.context_seconds))
RANGES, flat = ["localization", "comparison", "multi_hop"], {"least": -LEVEL, "most": LEVEL}


def against_chance(text, quantity, model, lengths, tasks=tsh.TASKS, **bounds):
    own, guess = side(model, lengths, tasks), side("chance", lengths, tasks)
    difference = theirs(own) - theirs(guess), ours(own) - ours(guess)
    return Claim(text, quantity, *difference, note=seams(own), doubt=at_chance(own), **bounds)


def architecture_claims(flamingo, itformer):
    F, IT = ({s: side(name, [s]) for s in lengths} for name in (flamingo, itformer))
    state = {s: side(flamingo, [s], ["state_query"]) for s in lengths}
    return [
        change(
            "Flamingo retrieves worse with length",
            "mean, 15 min less 2.56 s",
            F[900],
            F[2.56],
            most=0,
        ),
        change("It is worse by 100 s", "mean, 100 s less 2.56 s", F[100], F[2.56], most=0),
        change("It then stays level", "mean, 2 h less 15 min", F[7200], F[900], **flat),
        change("State query falls", "15 min less 2.56 s", state[900], state[2.56], most=0),
        against_chance(
            "Time ranges stay hard",
            "Flamingo's three range tasks, less chance",
            flamingo,
            lengths,
            RANGES,
            most=LEVEL,
        ),
        against_chance(
            "ITFormer is below a random guess",
            "mean to 100 s, less chance",
            itformer,
            lengths[:3],
            most=0,
        ),
        change("Its accuracy is flat", "mean, 100 s less 2.56 s", IT[100], IT[2.56], **flat),
    ]


# %% tags=["draw"]
oracle = {name: 100 * value for name, value in facts["oracle"].items()}
told, each_length = side("oracle", lengths), [side("oracle", [seconds]) for seconds in lengths]
# The widest gap between two lengths. Its ends are those seen, so that noise alone does not widen it.
by_length = np.stack([ours(keys) for keys in each_length])
gap = pd.Series(by_length[by_length[:, 0].argmax()] - by_length[by_length[:, 0].argmin()])
spread, card = (
    oracle["highest"] - oracle["lowest"],
    f"needs the full model on a {facts['card_gb']} GB card",
)
other_data = "" if run.settings.dataset == "capture24" else "that level is from other data"
small = "a small model may only have trained too little" * (
    run.settings.flamingo.backbone == "builtin"
)


def oracle_claims(flamingo):
    untold = side(flamingo, lengths)
    lead = oracle["mean"] - theirs(untold), ours(told) - ours(untold)
    stable = Claim(
        "It is stable across lengths",
        "best length less worst",
        spread,
        gap,
        most=spread,
        note=seams(told),
    )
    return [
        Claim(
            "The oracle does well",
            "its mean",
            oracle["mean"],
            ours(told),
            oracle["lowest"],
            doubt=other_data,
        ),
        stable._replace(**unequal_training(*each_length)),
        Claim(
            "So the encoder is the bottleneck",
            "oracle's mean less Flamingo's",
            *lead,
            least=0,
            doubt=small,
        ),
        Claim(
            "ITFormer runs out of memory at 15 min",
            card,
            np.nan,
            None,
            note="see the measured cost",
        ),
    ]


# %% [markdown]
# We judge the claims twice: on the paper's architectures, and on their anchored versions, which have no classifiers.


# %% tags=["draw"]
def all_claims(flamingo, itformer, rises):
    falls = judge([*architecture_claims(flamingo, itformer), *oracle_claims(flamingo)])
    thesis = {
        "claim": "Classification and retrieval diverge",
        "quantity": "Flamingo's gain in one and loss in the other, to 15 min",
        "needs": "both hold",
        "verdict": all_of(rises.verdict[0] if len(rises) else UNTOLD, falls.verdict[0]),
    }
    return pd.concat([rises, falls, pd.DataFrame([thesis])], ignore_index=True)


rises = gather(run, "claims")
unknown = rises.assign(ours=np.nan, ci_low=np.nan, ci_high=np.nan, verdict=UNTOLD, note="not run")
anchored = all_claims("flamingo-anchored", "itformer-anchored", unknown)
anchored = anchored[["ours", "ci_low", "ci_high", "verdict", "note"]].add_prefix("anchored_")
verdicts = run.save(all_claims("flamingo", "itformer", rises).join(anchored), "claims")


# %% tags=["draw"]
def in_points(value, form="{:.1f}", *more):
    return "" if pd.isna(value) else form.format(value, *more).replace("-", "−")


def judged(row, kind):
    ours, low, high, verdict, note = (
        row[kind + part] for part in ("ours", "ci_low", "ci_high", "verdict", "note")
    )
    note = f" ({note})" if isinstance(note, str) and note else ""
    return in_points(ours, "{:.1f} ({:.1f} to {:.1f})", low, high), verdict.removesuffix(
        " at this scale"
    ) + note


lines = [
    (
        r.claim,
        r.quantity,
        r.needs.replace("-", "−"),
        in_points(r.published),
        *judged(r, ""),
        *judged(r, "anchored_"),
    )
    for _, r in verdicts.iterrows()
]
columns = [
    "Claim",
    "Quantity (points)",
    "Needs",
    "Published",
    "Ours",
    "Verdict",
    "Anchored",
    "Its verdict",
]
show(run.save(pd.DataFrame(lines, columns=columns), "claims_text"))

# %% [markdown]
# ## The paper against itself
#
# Some statements in the paper do not match its own tables. We recompute them from `paper/published/`.

# %% tags=["draw"]
table2 = published_table(2).set_index(["model", "task"])
tasks, counts = (
    table2.loc["flamingo"].drop("average"),
    published_table(3).set_index("context_seconds"),
)
fall = tasks.rsub(tasks["2.56"], axis=0)
share, state = 100 * fall.loc["state_query"] / fall.sum(), tasks.loc["state_query"]
anomaly, splits = (
    table2.xs("anomaly_localization", level="task"),
    counts[["train", "val", "test"]].sum(),
)
in_code, in_text = facts["participants_in_authors_code"], facts["participants"]


def shares(values, total=100):
    return ", ".join(f"{100 * value / total:.1f}" for value in values)


# %% tags=["draw"]
errata = {
    "State query falls to 24.7% at 15 min, and makes 78% of Flamingo's decline (section 4).": (
        f"Those are Table 2's figures for 100 s: {state['100']}% and {share['100']:.0f}%. "
        f"At 15 min it gives {state['900']}% and {share['900']:.0f}%."
    ),
    "Flamingo's retrieval declines with length (Table 2).": (
        f"Without state query its averages are {shares(tasks.drop('state_query').mean())}."
    ),
    f"Chance in anomaly localization is {anomaly.loc['chance'].max()}% (Table 2).": (
        "Half the samples are negative, so a constant No scores 50%; the best published figure "
        f"is {np.nanmax(anomaly)}%."
    ),
    f"Participants are split {'/'.join(map(str, in_text))} (appendix A.1).": (
        f"That is {shares(in_text, sum(in_text))}%. Table 3's windows divide "
        f"{shares(splits, splits.sum())}%, and the {'/'.join(map(str, in_code))} of the authors' "
        f"code is {shares(in_code, sum(in_code))}%."
    ),
    "There are fewer than 6,500 windows at 15 min (appendix A.2).": (
        f"Table 3 has {counts.total[900]:,}; its training split alone has {counts.train[900]:,}."
    ),
    "An anomaly's answer names its activity (Table 1).": (
        "The authors' scorer checks yes or no alone, and Table 2's chance for detection, "
        f"{table2.loc['chance', 'anomaly_detection'].max():g}%, is that of a yes or no."
    ),
}
columns = ["The paper says", "Recomputed from its published tables"]
show(run.save(pd.DataFrame(errata.items(), columns=columns), "errata"))

# %% [markdown]
# ## What we found

# %% tags=["draw"]
courses = []
for name, own in task_means(rows, run.tasks).groupby("model", sort=False):
    if (
        name not in ("chance", "solver", "oracle-untagged", "segmenter-lm")
        and "-shuffled" not in name
    ):
        ends = own.sort_values("context_seconds").iloc[[0, -1]].drop_duplicates().itertuples()
        scores = listed(f"{r.accuracy:.1%} at {length_name(r.context_seconds)}" for r in ends)
        courses.append(f"{name} {scores}")


def tally(column):
    holding, failing = ((verdicts[column] == verdict).sum() for verdict in (HOLDS, FAILS))
    return f"supports {holding}, contradicts {failing} and cannot tell {len(verdicts) - holding - failing}"


run.conclude(
    "claims",
    f"Mean retrieval accuracy, at the shortest and the longest length: {'; '.join(courses)}. "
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
