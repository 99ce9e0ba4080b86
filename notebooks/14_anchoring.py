# %% [markdown]
# # 14. Anchoring
#
# **What makes a small model read the signal: its encoder, or its teaching?** The box below answers from this run's
# results. We build an encoder whose latents are each tied to a place in the window, and teach it to say what is there.
# The larger profiles then try the paper's encoder, ours and a pretrained one, each with and without that teaching.
#
# Teaching uses the *timelines* of training samples, where the paper's models had only rationales. When it answers, a
# model gets the signal and the question alone. All of this is a finding about our small models.
#
# *Running time on one core: about 2 minutes for `quick`, which trains Flamingo alone. `laptop` takes 50 minutes,
# and 22 minutes more for each seed of the grid. A second time takes seconds.*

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

import tsh
from tsh import excerpts, plots, tables
from tsh.analysis.retrieval import signal_gain, task_means
from tsh.analysis.stats import accuracy_of, estimate, person_of
from tsh.run import open_run
from tsh.tables import in_points, length_name, show

run = open_run(profile, dataset, data, contexts, settings, from_run, run, preset, model)
run.show("14_anchoring")

# %% [markdown]
# ## Frames
#
# We take one sample, and cut its window into a fixed number of equal *frames*. Each frame is described by the
# statistics that the segmenter of [notebook 9](09_segmenter.ipynb) uses: its level, the size of its changes and a
# spectrum. Needles are shares of the window, so a needle covers as many frames in two hours as in ten seconds, and
# every length costs the network the same.

# %%
import torch

from tsh.models.language.encoders import Resampler

study = run.settings.anchored
sample = tables.example(run.bench, "localization", near=study.ablation.seconds)
sizes = run.settings.sizes | {"test": study.ablation.test}
one_length = run.benchmark(contexts=[sample.context_seconds], sizes=sizes)
shape = run.settings.model("flamingo-anchored").encoder

torch.manual_seed(0)
encoder = Resampler(shape, channels=sample.signal.shape[1])
frames = encoder.measure_once(torch.from_numpy(sample.signal))
print(f"{sample.signal.shape} becomes {tuple(frames.shape)}: frames, statistics of a frame")
sample.plot()

# %% [markdown]
# ## An anchor, by hand
#
# A few convolutions turn each pair of frames into a patch. In [notebook 5](05_flamingo.ipynb), a latent scored every
# patch by content alone, and had to discover where to look. An *anchored* latent owns a stretch of the window, and a
# fixed Gaussian of the distance from that stretch is added to its scores. Of every four heads, two cover the halves
# of the stretch, one its neighbours, and one much of the window.

# %%
from tsh.models.language.encoders import HEADS, anchor_bias

latents, patches, head = 10, 40, 2
centre, width = HEADS[head]
own_place = torch.arange(latents)[:, None] + 0.5
patch_place = (torch.arange(patches) + 0.5) * latents / patches
bias = -(((patch_place - own_place - centre) / width) ** 2) / 2

theirs = anchor_bias(latents, patches, heads=4)[head]
assert torch.allclose(bias.softmax(dim=1), theirs.softmax(dim=1), atol=1e-5)
print("Latent 3 weighs the ten stretches:", bias.softmax(dim=1)[3].view(latents, -1).sum(dim=1))

# %% [markdown]
# ## Teaching
#
# We give each latent a place to report on, whether or not it is anchored there. A linear layer on each latent must name
# the background there, name the needle, and say whether one starts or stops. These are the labels of our sample at 25
# places, with 0 for none.

# %%
from tsh.models.language.teaching import place_labels

labels = place_labels(sample.timeline, run.cohort.activities, places=25)
pd.DataFrame(labels, index=["background", "needle", "starts", "stops"])

# %% [markdown]
# The loss is a cross-entropy for each of those four rows, at every place. Most places hold no needle, so those that do
# count three times. Starts and stops are rarer still, and count four times; the background is easy, and counts half.

# %%
from torch import nn

from tsh.models.language.teaching import Pupil

kinds = len(run.cohort.activities) + 1
pupil = Pupil(encoder, shape.width, len(run.cohort.activities))  # the encoder under that layer
truth = place_labels(sample.timeline, run.cohort.activities, encoder.prefix).long()
named = pupil.head(encoder.encode_stretches([frames])[0]).split([kinds, kinds, 2, 2], dim=1)
background, needle, starts, stops = (
    nn.functional.cross_entropy(guess, row, reduction="none")
    for guess, row in zip(named, truth, strict=True)
)
loss = (background / 2 + torch.where(truth[1] > 0, 3, 1) * needle + 4 * (starts + stops)).mean()

assert torch.allclose(loss, pupil([frames], truth[None])["loss"])
print(f"Before any teaching, the loss on our sample is {loss.item():.2f}.")

# %% [markdown]
# Teaching lowers that loss on the training samples. The layer is then thrown away and the encoder is frozen. The
# language model gets only its vectors, which are computed once for each training sample.
#
# The language model must then match a question's word to those vectors. To help it, the linear layer between the two
# starts *aligned*: as a regression from each latent to the embedding of the word for what is there. It then trains like
# any other layer.

# %% [markdown]
# ## Teaching an encoder of your own
#
# Ours is a `tsh.Bridge` with two methods, and yours can take its place. `measure_once` is whatever never learns: our
# statistics, or a frozen pretrained network. It runs once for each sample. `encode_stretches` turns what was measured
# into a vector for each of `prefix` equal stretches of the window, and is the part that is taught. This one measures
# the level and the movement of each channel. A few steps on a few samples show how it trains, and are far too few for
# it to read.


# %%
class Movement(tsh.Bridge):
    prefix = 50

    def __init__(self, text_width, channels):
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv1d(2 * channels, 32, 3, padding=1), nn.GELU(), nn.Conv1d(32, text_width, 1)
        )

    def measure_once(self, signal):  # (rows, channels)
        steps = signal.diff(dim=0, prepend=signal[:1]).abs()
        both = torch.cat([signal, (steps + 1e-3).log() / 2], dim=1)
        return nn.functional.adaptive_avg_pool1d(both.T, self.prefix)

    def encode_stretches(self, signals):  # to (batch, prefix, text_width)
        return self.layers(torch.stack(signals)).mT


mine = tsh.model_config("flamingo-anchored", profile="smoke", encoder={"architecture": Movement})
print(tsh.train(mine, one_length, run.build / "examples" / "movement").size)

# %% [markdown]
# ## Terse text and drills
#
# Two changes are meant to help the language model use those vectors, and we test neither apart. *Terse* text gives a
# time one token, a hundredth of the window, and counts bouts after listing them. A *drill* is a further question on a
# training sample, which looks up activities that may be absent, or lists the whole timeline. Drills come from timelines
# too, and are never asked in a test.

# %%
from random import Random

from tsh.models.language.examples import compact_text, drill, prompt_of

for terse in False, True:
    config = run.settings.model("flamingo-anchored").changed(terse=terse)
    text = compact_text(one_length, {}, config)
    reply = text.encode(prompt_of(sample, config), sample.rationale).target
    print(f"{len(reply)} tokens:", *(text.vocabulary[token] for token in reply))
print("A drill:", *drill(sample, Random(0)))

# %% [markdown]
# ## The real run
#
# `flamingo-anchored` reads its latents through gated cross-attention, as Flamingo does. `itformer-anchored` anchors
# the attention among its patches, and that of its instruct tokens, which see the question. One model of each learns
# all tasks and lengths.

# %%
bench = run.bench
configs = {name: one for name, one in run.settings.anchored_models().items() if run.can_fit(name)}
models = {name: run.fit(name, config, bench) for name, config in configs.items()}
scores = {"main": [run.score(name, one, bench) for name, one in models.items()]}
benches = {"main": bench}

# %% [markdown]
# On the paper's preset, the needles' positions alone answer many questions ([notebook 10](10_audit.ipynb)). So, in the
# larger profiles, Flamingo also trains on from its checkpoint under the `hardened` preset, which weakens those
# shortcuts, and is scored there.

# %%
flamingo = models.get("flamingo-anchored")
trained = flamingo is not None and flamingo.status == "ok"
wanted = study.hardened is not None and run.settings.preset != "hardened"
if trained and wanted and run.can_fit("flamingo-anchored-hardened"):
    hard = benches["hardened"] = run.benchmark(preset="hardened", contexts=[sample.context_seconds])
    config = flamingo.config.changed(**study.hardened)
    config = config.changed(training={"init": str(flamingo.folder)})
    hardened = run.fit("flamingo-anchored-hardened", config, hard)
    scores["hardened"] = [run.score("flamingo-anchored", hardened, hard)]

# %% [markdown]
# We save the scores with those of `blind`, and how often each model gives its commonest answer. A time counts as its
# place in the window, since a constant place is a different clock time in every sample.

# %%
from tsh.answers.clock import TIME, read_time
from tsh.run.scores import joined


def as_places(output, one):
    clock, n = one.scene.clock, one.scene.n

    def place(time):
        return f"{100 * min(map(clock.position, read_time(time)), default=0) // n:.0f}"

    return TIME.sub(place, output.lower().rpartition("answer:")[2].strip())


def commonest(predictions, samples):
    pairs = zip(predictions.output, predictions.id, strict=True)
    answers = predictions.assign(said=[as_places(output, samples[i]) for output, i in pairs])
    cells = answers.groupby(["model", "task", "context_seconds"]).said
    return cells.agg(lambda said: said.value_counts(normalize=True).max()).rename("commonest")


# %%
if models:
    run.save(joined(scores["main"] + scores.get("hardened", [])), "anchored")

results, gains = [], []
for part, samples in benches.items():
    rows, predictions = joined([*scores[part], run.baselines(samples, ["blind"])])
    shares = commonest(predictions, samples).reset_index()
    results.append(rows.merge(shares, how="left").assign(part=part))
    for name in rows.model.unique():
        gains.append(signal_gain(predictions, name).assign(model=name, part=part))
run.save(pd.concat(results), "anchoring")
gain = run.save(pd.concat(gains), "anchoring_gain")

# %% [markdown]
# ## Do they read the signal?
#
# Each model stands beside `blind`, and beside itself with another sample's signal. The paper's two architectures are
# drawn too, if this run has scored them.

# %% tags=["draw"]
results, gain = run.read("anchoring"), run.read("anchoring_gain")
main = results[results.part == "main"]
papers = [f"retrieval/{name}" for name in ("flamingo", "itformer")]
papers = [run.read(name) for name in papers if run.has(name)]
shown = pd.concat([main, *(rows[~rows.model.str.endswith("-shuffled")] for rows in papers)])
run.save(task_means(shown), "anchoring_scores")
run.save(plots.plot_means(shown), "anchoring_scores", tables.results_note(main))

# %% [markdown]
# The `margin` is a model's mean accuracy less that of the better of its two controls.


# %% tags=["draw"]
def beside_controls(rows):
    means = task_means(rows)
    accuracy = means.set_index(["model", "context_seconds"]).accuracy
    own = means[~means.model.str.fullmatch("blind|.*-shuffled")].copy()
    cells = list(zip(own.model, own.context_seconds, strict=True))
    own["shuffled"] = [accuracy.get((f"{name}-shuffled", at), np.nan) for name, at in cells]
    own["blind"] = [accuracy.get(("blind", at), np.nan) for _, at in cells]
    return own.assign(margin=own.accuracy - own[["shuffled", "blind"]].max(axis=1))


shares = ["accuracy", "ci_low", "ci_high", "shuffled", "blind", "margin"]
means = results.groupby("part", sort=False).apply(beside_controls).reset_index(level="part")
means = run.save(means[["part", "model", "context_seconds", "n", *shares]], "anchoring_means")
show(means, percent=shares)

# %% [markdown]
# Now each task. On the left is accuracy. On the right is how often the model gives its commonest answer: 100 is a
# constant answer, and about 50 is right for a balanced Yes or No.

# %% tags=["draw"]
own = results.query("model.str.endswith('anchored') and status == 'ok'")
own = own if len(own) else main
labels = own.model.str.removesuffix("-anchored") + ", " + own.context_seconds.map(length_name)
own = own.assign(
    row=labels.where(own.part == "main", labels + ", hardened"), name=own.task.map(tables.task_name)
)
figure, panels = plots.new_figure(1, 2, 1.7 + 0.17 * own.row.nunique(), sharey=True)
titles = {"accuracy": "accuracy (%)", "commonest": "commonest answer (% of outputs)"}
for panel, (column, title) in zip(panels, titles.items(), strict=True):
    plots.heat_map(panel, own.pivot_table(column, "row", "name", sort=False))
    panel.set(title=title, xlabel="", ylabel="")
run.save(own[["row", "task", "n", *titles]], "anchoring_tasks")
run.save(figure, "anchoring_tasks", tables.results_note(own))

# %% [markdown]
# ## Encoder or teaching?
#
# The anchored models differ from the paper's in their encoder, their teaching, their width and their samples, so the
# scores above cannot say which matters. For that we train a *grid* of smaller Flamingos, at one length. Each *arm* is
# one encoder, with or without teaching. An untaught encoder learns with the language model, from its loss alone.
# That loss includes the drills. Teaching includes the aligning and the freezing that follow it.
#
# To be taught, an encoder needs a vector for each stretch. The paper's has latents for each axis, so we join those
# of the same number. Nothing ties them to a place, and they must learn where to look.

# %%
from tsh.models.language.flamingo import Flamingo


class PaperEncoder(tsh.Bridge):
    def __init__(self, text_width, channels, sizes):
        super().__init__()
        self.prefix, self.flamingo = sizes["latents"], Flamingo(text_width, channels, **sizes)
        self.flamingo.attach([])  # for its head start; the gated blocks are the reader's
        self.join = nn.Sequential(
            nn.Linear(channels * sizes["width"], text_width), nn.LayerNorm(text_width)
        )

    def encode_stretches(self, signals):
        by_axis = self.flamingo.resample(signals).unflatten(1, (-1, self.prefix))
        return self.join(by_axis.transpose(1, 2).flatten(2))


# %% [markdown]
# The third encoder is pretrained, as in the authors' later work. Chronos is a model for forecasting, which gives a
# vector for every 16 points of a series. We resample each axis to 16 points a stretch, which at 100 s keeps movements
# of up to 8 Hz. Chronos scales each series by itself, and so hides a wrist's posture. We therefore add the series'
# level and scale. Chronos is frozen, and each sample passes through it once for all arms and seeds. Only the layers
# after it learn. It needs the extra `chronos`, which make installs.

# %%
from functools import cache

from scipy.signal import resample

from tsh.models.language.encoders import Convolution

POINTS = 16  # in one of Chronos's patches


@cache
def pretrained(name):
    from chronos import BaseChronosPipeline
    from transformers.utils.logging import disable_progress_bar

    disable_progress_bar()
    return BaseChronosPipeline.from_pretrained(name, use_safetensors=True)


@cache
def through_chronos(name, series, channels):
    series = torch.frombuffer(bytearray(series), dtype=torch.float32).view(channels, -1)
    count, (embedded, _) = series.shape[1] // POINTS, pretrained(name).embed([*series])
    vectors = torch.stack([own.flatten(0, -2)[:count] for own in embedded], dim=1)
    vectors = nn.functional.layer_norm(vectors, vectors.shape[-1:]).flatten(1)
    hidden = torch.cat([series.mean(dim=1), (series.std(dim=1) + 1e-3).log()])
    # Scaled up, as these few numbers stand among hundreds.
    return torch.cat([vectors, 4 * hidden.expand(count, -1)], dim=1).half()


# %%
class Chronos(tsh.Bridge):
    def __init__(self, text_width, channels, name, stretches):
        super().__init__()
        self.name, self.prefix = name, stretches
        self.frozen = pretrained(name).model.requires_grad_(False)
        self.layers = nn.Sequential(
            nn.Linear(channels * (self.frozen.config.d_model + 2), text_width),
            nn.GELU(),
            *(Convolution(text_width, reach) for reach in (1, 2, 4)),  # as in our encoder
            nn.LayerNorm(text_width),
        )

    def measure_once(self, signal):
        series = resample(signal.cpu().numpy(), POINTS * self.prefix).T.astype(np.float32)
        return through_chronos(self.name, series.tobytes(), len(series))

    def encode_stretches(self, signals):
        return self.layers(torch.stack([signal.float() for signal in signals]))


# %% [markdown]
# All arms have the same width, number of latents, samples, terse text, drills and language model. A step of the paper's
# encoder is dearer than one of ours, and teaching takes time too. So under `laptop` each arm has a *budget* of steps,
# which we set from the time of a step alone, so that the four arms of those two encoders take about the same CPU time.
# That holds less well on other processors, so each arm's time is measured too.
# Without `budgets`, as under `full`, they get equal steps instead. The arms of Chronos take the steps of ours, and the
# first of them also pays for passing the samples through Chronos. Three further arms ask one question each:
#
# - `paper-longer` is the paper's untaught encoder with five times the CPU time or more, on more samples, for one seed.
# - `no-anchors` is our taught encoder with latents that may look anywhere.
# - `no-statistics` is our taught encoder with a raw patch in place of each frame's statistics.
#
# **What counts as an answer.** These rules were written before the run. Each difference is paired, and its 95%
# interval covers seeds, people and samples.
#
# 1. An arm **reads** if its leads over `blind` and over its own shuffled control both lie above nought.
# 2. **Teaching matters** for an encoder if the interval of taught less untaught lies above nought.
# 3. **The encoder matters** if that of ours less the paper's does, with teaching or without.
# 4. One matters **more** if the interval of the difference between their mean effects excludes nought.
# 5. The paper's design **only needed longer** if `paper-longer` reads, and is not shown to be behind our untaught
#    encoder. If it does not read, five times the budget is not enough, which says nothing of fifty.

# %%
from tsh._errors import check_name

whole = run.settings.model("flamingo-anchored").changed(**study.ablation.changes)
same = whole.encoder.model_dump(include={"width", "latents", "positions"})
papers = {"architecture": PaperEncoder, "sizes": run.settings.flamingo.encoder.model_dump() | same}
frozen = {"architecture": Chronos, "name": study.ablation.chronos, "stretches": same["latents"]}
untaught = {"anchoring": {"teaching_steps": 0}}
arms = {
    "paper": whole.changed(encoder=papers | untaught),
    "paper-taught": whole.changed(encoder=papers),
    "no-timelines": whole.changed(encoder=untaught),
    "whole": whole,
    "chronos": whole.changed(encoder=frozen | untaught),
    "chronos-taught": whole.changed(encoder=frozen),
    "no-anchors": whole.changed(encoder={"anchoring": {"anchors": False}}),
    "no-statistics": whole.changed(encoder={"anchoring": {"statistics": False}}),
}
arms["paper-longer"] = arms["paper"].changed(training={"epochs": 5 * whole.training.epochs})
budgets = study.ablation.budgets or {}
for name in *study.ablation.arms, *budgets:
    check_name("arm", name, arms)

grid = {}
for name in study.ablation.arms if trained else ():
    config, seeds = arms[name].changed(**budgets.get(name, {})), [*run.study_seeds.items()]
    for seed, end in seeds[:1] if name == "paper-longer" else seeds:
        if run.can_fit(folder := f"anchoring-{name}{end}"):
            grid.setdefault(name, {})[seed] = run.fit(folder, config, one_length, seed)


# %%
def spent(fitted):
    last, training = fitted.history[-1], fitted.config.training
    return {
        "samples": fitted.record["samples"],
        "examples": last["step"] * training.batch * training.accumulation,
        "teaching_steps": fitted.config.anchoring.teaching_steps,
        "steps": last["step"],
        "cpu_seconds": last.get("cpu_seconds"),
        "model_size": fitted.size,
    }


outputs, costs, curves = [], [], []
for name, by_seed in grid.items():
    for seed, fitted in by_seed.items():
        outputs.append(run.score(name, fitted, one_length).of_seed(seed).predictions)
        costs.append({"arm": name, "seed": seed, **spent(fitted), "dataset": run.cohort.name})
        checks = pd.DataFrame(fitted.history, columns=["step", "eval_loss"]).dropna()
        curves.append(checks.assign(arm=name, seed=seed))
if grid:
    blind = run.baselines(one_length, ["blind"]).of_seed(run.seeds[0]).predictions
    said = pd.concat([*outputs, blind])
    people = {i: person_of(one_length[i]) for i in said.id.unique()}
    run.save(said.assign(participant=said.id.map(people)), "predictions/factors")
    run.save(pd.DataFrame(costs), "factors_costs")
    run.save(pd.concat(curves), "factors_learning")

# %% [markdown]
# We score each seed of an arm alone for `factors.csv`, and then all its seeds together. `whole` is our encoder taught,
# and `no-timelines` is ours untaught, though its drills still come from timelines. `in_grid` works out a formula of the
# arms' mean accuracies, with its interval. `lead_low` is the low end of the interval of an arm's lead over the better
# control, so it reads if that is above nought. `examples` counts what the language model read, repeats included.
# `quick` trains no arm.

# %% tags=["draw"]
ARMS = {  # each one's encoder
    **dict.fromkeys(["paper", "paper-taught", "paper-longer"], "paper"),
    **dict.fromkeys(["chronos", "chronos-taught"], "chronos"),
    **dict.fromkeys(["no-timelines", "whole"], "anchored"),
    "no-anchors": "anchored without anchors",
    "no-statistics": "anchored without statistics",
}


def in_grid(formula, said):
    used = formula.split("`")[1::2]
    return estimate(said[said.arm.isin(used)], methodcaller("eval", formula))


def row_of(arm, cost):
    of_seeds = said[said.seed.isin(cost.seed) | (said.arm == "blind")]
    own, controls = of_seeds[of_seeds.arm == arm], {"shuffled": f"{arm}-shuffled", "blind": "blind"}
    return {
        **{"arm": arm, "encoder": ARMS[arm], "taught": cost.teaching_steps.any()},
        **{"context_seconds": own.context_seconds.iloc[0], **accuracy_of(own)},
        **{key: in_grid(f"`{name}`", of_seeds)[0] for key, name in controls.items()},
        "lead": min(in_grid(f"`{arm}` - `{name}`", of_seeds)[1] for name in controls.values()),
        **cost[["samples", "examples", "teaching_steps", "steps", "cpu_seconds"]].mean().round(),
        **{"status": "ok", **cost[["dataset", "model_size"]].iloc[0]},
    }


# %% tags=["draw"]
factors = pd.DataFrame(columns=["arm"])
has_grid = bool(run.settings.anchored.ablation.arms) and run.has("factors_costs")
if has_grid:
    said = run.read("predictions/factors").rename(columns={"model": "arm"})
    costs = run.read("factors_costs").sort_values("arm", key=lambda arms: arms.map([*ARMS].index))
    alone = costs.groupby(["arm", "seed"], sort=False)
    run.save(
        pd.DataFrame({"seed": seed} | row_of(arm, one) for (arm, seed), one in alone), "factors"
    )
    together = costs.groupby("arm", sort=False)
    factors = pd.DataFrame(row_of(arm, own) | {"seeds": len(own)} for arm, own in together)
    run.save(factors, "factors_means")
    by_task = said[said.arm.isin([*ARMS, "blind"])].groupby(["arm", "task"], sort=False)
    run.save(by_task[[*said]].apply(accuracy_of).reset_index(), "factors_tasks")
brief = factors.filter(regex="^(?!encoder|taught|context|samples|status|dataset|model_size)")
brief = brief.rename(columns={"lead": "lead_low"})
show(brief, percent=["accuracy", "ci_low", "ci_high", "shuffled", "blind", "lead_low"])

# %% [markdown]
# On the left are those scores. On the right is each untaught arm's validation loss for the first seed, which shows
# whether the longer run was still learning when it stopped. Much of that loss is on words that need no signal.

# %% tags=["draw"]
NAMES = {
    "paper": "the paper's",
    "paper-taught": "the paper's, taught",
    "paper-longer": "the paper's, for longer",
    "chronos": "Chronos",
    "chronos-taught": "Chronos, taught",
    "no-timelines": "anchored",
    "whole": "anchored, taught",
    "no-anchors": "without anchors, taught",
    "no-statistics": "without statistics, taught",
}


def colour_of(encoder):
    model = {"paper": "flamingo", "chronos": "chronos"}.get(encoder, "flamingo-anchored")
    return plots.model_line(model)["color"]


def draw_bars(panel):
    for y, r in enumerate(factors.itertuples()):
        errors = [[100 * (r.accuracy - r.ci_low)], [100 * (r.ci_high - r.accuracy)]]
        colour = colour_of(r.encoder)
        look = {"color": colour if r.taught else "white", "edgecolor": colour, "ecolor": "0.55"}
        bar = panel.barh(y, 100 * r.accuracy, 0.7, xerr=errors, **look)
        panel.bar_label(bar, fmt="%.1f", padding=3)
        panel.plot(100 * r.shuffled, y, "o", color="k", mfc="w", ms=2.5, label="shuffled")
    panel.axvline(100 * factors.blind[0], color=plots.model_line("blind")["color"], label="blind")
    panel.set_yticks(factors.index, factors.arm.map(NAMES))
    panel.set(xlabel=f"accuracy at {length_name(factors.context_seconds[0])} (%)", xlim=(0, 100))
    panel.invert_yaxis()


# %% tags=["draw"]
if has_grid:
    figure, (left, right) = plots.new_figure(1, 2, 3.2)
    draw_bars(left)
    curves = run.read("factors_learning").query("seed == seed.iloc[0]")
    for r in factors[~factors.taught].itertuples():
        own, line = curves[curves.arm == r.arm], ":" if r.arm == "paper-longer" else "-"
        right.plot(own.step, own.eval_loss, line, color=colour_of(r.encoder), label=NAMES[r.arm])
    right.set(xlabel="step of the language model", ylabel="validation loss, untaught")
    plots.legend_below(figure, columns=6)
    note = f"95% intervals over seeds, people and samples; n = {factors.n[0]:,.0f}"
    run.save(figure, "factors", f"{note}; {factors.seeds.max()} seed(s); scaled-down models")

# %% [markdown]
# These are the differences that the rules ask for, in points. They hold at this budget: equal time buys the paper's
# encoder far fewer steps of teaching than ours, and the mean effect of teaching counts both. The longer run has one
# seed, so its intervals leave out how much its own trainings would vary.

# %% tags=["draw"]
CONTRASTS = {
    "teaching, with the paper's encoder": "`paper-taught` - `paper`",
    "teaching, with ours": "`whole` - `no-timelines`",
    "teaching, with Chronos": "`chronos-taught` - `chronos`",
    "our encoder for the paper's, untaught": "`no-timelines` - `paper`",
    "our encoder for the paper's, taught": "`whole` - `paper-taught`",
    # The mean of the two above, less that of the first two. All else cancels.
    "the encoder's effect less that of teaching": "`no-timelines` - `paper-taught`",
    "Chronos for our encoder, untaught": "`chronos` - `no-timelines`",
    "Chronos for our encoder, taught": "`chronos-taught` - `whole`",
    "the longer run for the paper's": "`paper-longer` - `paper`",
    "the longer run for ours, untaught": "`paper-longer` - `no-timelines`",
    "taking the anchors away": "`no-anchors` - `whole`",
    "taking the statistics away": "`no-statistics` - `whole`",
}
effects = {
    text: 100 * np.array(in_grid(formula, said))
    for text, formula in CONTRASTS.items()
    if has_grid and {*formula.split("`")[1::2]} <= {*factors.arm}
}
effects = pd.DataFrame(effects, ["points", "ci_low", "ci_high"]).T.round(1).rename_axis("contrast")
show(run.save(effects.reset_index(), "factors_contrasts"))

# %% [markdown]
# ## Where the latents look
#
# Here is the resampler's attention over our sample, worked out from the weights and averaged over the heads: for free
# latents and for anchored ones, after the same teaching. A run without the grid shows untrained free latents.

# %%
import copy

from tsh.models.language.flamingo import stretch
from tsh.models.language.layers import split_heads


@torch.no_grad()
def attention(encoder):
    encoder, heads = encoder.cpu(), encoder.shape.heads
    layer, measured = encoder.layers[0], encoder.measure_once(torch.from_numpy(sample.signal))
    tokens = encoder.embed([measured])[0] + stretch(encoder.positions, encoder.patches)
    queries = split_heads(layer.to_query(layer.latent_norm(encoder.latents)), heads)
    keys = split_heads(layer.to_memory(layer.patch_norm(tokens)).chunk(2, dim=-1)[0], heads)
    scores = queries @ keys.mT / keys.shape[-1] ** 0.5
    scores += encoder.bias()[0]
    return (1000 * scores.softmax(dim=-1).mean(dim=0)).round().int().tolist()


def attention_of(label, checkpoint, config):
    if checkpoint is None or checkpoint.status != "ok":
        return f"{label}, untrained", attention(Resampler(config.encoder, sample.signal.shape[1]))
    return label, attention(copy.deepcopy(checkpoint.model.network.bridge.encoder))


torch.manual_seed(0)
first = {name: own[run.seeds[0]] for name, own in grid.items()}
maps = [
    attention_of("free latents", first.get("no-anchors"), arms["no-anchors"]),
    attention_of("anchored latents", first.get("whole", flamingo), whole),
]
shown = {"maps": maps, "sample": excerpts.excerpt(sample), "activities": run.cohort.activities}
run.save(shown, "anchoring_attention")

# %% tags=["draw"]
shown = run.read("anchoring_attention")
timeline, seconds = shown["sample"]["timeline"], shown["sample"]["seconds"]
figure, panels = plots.new_figure(3, 2, 3.4, sharex=True, height_ratios=[12, 3, 1])
for (top, middle, strip), (label, weights) in zip(panels.T, shown["maps"], strict=True):
    extent = (0, seconds, len(weights), 0)
    image = top.imshow(
        np.divide(weights, 10), "Blues", vmin=0, vmax=10, extent=extent, aspect="auto"
    )
    top.set(title=label, ylabel="latent")
    excerpts.draw_trace(middle, shown["sample"]["signal"])
    middle.set(xlabel="seconds")
    middle.tick_params(labelbottom=True)
    excerpts.draw_timeline(strip, timeline, shown["activities"])
figure.colorbar(image, ax=panels[0], label="attention (%)", extend="max")
excerpts.activity_legend(figure, shown["activities"], {segment[0] for segment in timeline})
run.save(figure, "anchoring_attention", "one window; encoders taught from timelines")

# %% [markdown]
# ## What we found


# %% tags=["draw"]
def verdict_on_the_grid():
    papers = effects.loc["teaching, with the paper's encoder"]
    ours = effects.loc["teaching, with ours"]
    untaught = effects.loc["our encoder for the paper's, untaught"]
    taught = effects.loc["our encoder for the paper's, taught"]
    more = effects.loc["the encoder's effect less that of teaching"]
    matters = {True: "matters", False: "is not shown to matter"}
    larger = "The encoder" if more.ci_low > 0 else "Teaching" if more.ci_high < 0 else None
    which = (
        f"{larger} matters more."
        if larger
        else "To tell which matters more would take more seeds and people."
    )
    seconds = factors.set_index("arm").cpu_seconds[CORNERS]
    return (
        f"The encoder {matters[max(untaught.ci_low, taught.ci_low) > 0]}: ours in place of the paper's changes "
        f"accuracy by {in_points(untaught)} points untaught, and by {in_points(taught)} taught. "
        f"Teaching {matters[max(papers.ci_low, ours.ci_low) > 0]}: it changes accuracy by {in_points(ours)} with "
        f"our encoder, and by {in_points(papers)} with the paper's. {which} Each of these arms took "
        f"{seconds.min():,.0f} to {seconds.max():,.0f} s of CPU time (n = {factors.n[0]:,.0f}, "
        f"{factors.seeds.max()} seed(s), {said.participant.nunique()} people)."
    )


CORNERS = ["paper", "paper-taught", "no-timelines", "whole"]
sentences = [verdict_on_the_grid()] if {*CORNERS} <= {*factors.arm} else []
further = factors[factors.arm.isin(["paper-longer", "chronos", "chronos-taught"])]
for r in further[::-1].itertuples():
    sentences.append(
        f"The arm “{NAMES[r.arm]}” {'reads' if r.lead > 0 else 'is not shown to read'}, with {r.accuracy:.1%} against "
        f"{r.shuffled:.1%} shuffled and {r.blind:.1%} blind ({r.seeds} seed(s), {r.cpu_seconds:,.0f} s)."
    )
for r in effects.filter(regex="^taking|^the longer run for ours", axis=0).itertuples():
    change = r.Index.replace("for ours, untaught", "in place of our untaught arm")
    sentences.append(f"{change.capitalize()} changes accuracy by {in_points(r)} points.")


# %% tags=["draw"]
def span(values):
    return " to ".join(dict.fromkeys(f"{value:.1%}" for value in (values.min(), values.max())))


for (part, name), own in means.query("part in ['main', 'hardened']").groupby(
    ["part", "model"], sort=False
):
    where = (
        "After further training under the hardened preset, "
        if part == "hardened"
        else "With its full training, "
    )
    sentences.append(
        f"{where}{name} is right on {span(own.accuracy)} (n = {own.n.min():,} a length), against "
        f"{span(own.shuffled)} with shuffled signals and {span(own.blind)} blind."
    )
if sentences:
    sentences.append("The anchored encoders were taught from the timelines of training samples.")
run.conclude("anchoring", " ".join(sentences) or "This run trains no anchored model.")

# %% [markdown]
# ## Exercises
#
# 1. In the anchor by hand, change `10, 40, 2` to `10, 40, 0`. How much of this head's attention leaves the latent's
#    own stretch?
# 2. Change `places=25` to `places=4`. Do two needles now share a place? What could its latent then no longer say?
#
# Next: [15. What length does to retrieval](15_length.ipynb), on the path *beyond the paper*.
