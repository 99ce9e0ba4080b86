# %% [markdown]
# # 14. Anchoring
#
# **What does it take for these architectures to read the signal?** At our scale, an encoder whose latents are each
# tied to a place in the window, and taught to say what is there. Here we build one and train on it. The larger
# profiles then take its ingredients away one at a time.
#
# The anchored encoders learn from the *timelines* of training samples. The paper's models had only rationales. When
# it answers, a model gets the signal and the question alone. All of this is a finding about our small models.
#
# *Running time on one core: about 2 minutes for `quick`, which trains Flamingo alone, and about 55 for
# `laptop`; nearly all in the section "The real run". A second time takes seconds.*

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

import tsh
from tsh import excerpts, plots, tables
from tsh.analysis.retrieval import signal_gain, task_means
from tsh.run import open_run
from tsh.tables import length_name, show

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
# Because a latent has a place, we can tell it what it should know. A linear layer on each latent must name the
# background there, name the needle, and say whether one starts or stops. These are the labels of our sample at 25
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
# Two changes help the language model to use those vectors. *Terse* text gives a time one token, a hundredth of the
# window, and counts bouts after listing them. A *drill* is a further question on a training sample, which looks up
# activities that may be absent, or lists the whole timeline. Drills come from timelines too, and are never asked in a
# test.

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
# On the paper's preset, the needles' positions alone answer many questions ([notebook 10](10_audit.ipynb)). So, in
# the larger profiles, Flamingo also trains on from its checkpoint under the `hardened` preset, which closes those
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
# Then the ablation, at one length. Each *arm* is a smaller run of Flamingo with one ingredient taken away, on the
# same samples and with the same steps for its language model. Without drills an epoch is shorter, so that arm gets
# more epochs, and nearly the same steps. Without statistics, a frame is a raw patch. The arm `paper` has the encoder
# of notebook 5, and keeps the terse text and the drills. It and `no-timelines` have no steps of teaching: their
# encoders learn at every step of the language model, from its loss alone, and so cannot be aligned either.

# %%
whole = run.settings.model("flamingo-anchored").changed(**study.ablation.changes)


def without(**anchoring):
    return whole.changed(encoder={"anchoring": anchoring})


more_epochs = round(whole.training.epochs * (1 + whole.training.drills))
arms = {
    "whole": whole,
    "no-anchors": without(anchors=False),
    "no-timelines": without(teaching_steps=0),
    "no-alignment": without(aligned=False),
    "no-statistics": without(statistics=False),
    "no-convolutions": without(convolutions=0),
    "no-drills": whole.changed(training={"drills": 0, "epochs": more_epochs}),
    "no-terse": whole.changed(terse=False),
    "paper": whole.changed(encoder=run.settings.flamingo.encoder.model_dump()),
}

# %%
from tsh._errors import check_name

for name in study.ablation.arms:
    check_name("arm", name, arms)
chosen = [name for name in study.ablation.arms if trained and run.can_fit(f"anchoring-{name}")]
ablated = {name: run.fit(f"anchoring-{name}", arms[name], one_length) for name in chosen}
if ablated:
    benches["ablation"] = one_length
    scores["ablation"] = [run.score(name, one, one_length) for name, one in ablated.items()]
for name, one in ablated.items():
    print(f"{name}: {max((entry['step'] for entry in one.history), default=0):,} steps; {one.size}")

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
    if part == "ablation":
        run.save(predictions, "predictions/anchoring")
run.save(pd.concat(results), "anchoring")
gain = run.save(pd.concat(gains), "anchoring_gain")

# %% [markdown]
# ## Where the latents look
#
# Here is the resampler's attention over our sample, worked out from the weights and averaged over the heads: for free
# latents and for anchored ones, after the same teaching. A run without the ablation shows untrained free latents.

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
maps = [
    attention_of("free latents", ablated.get("no-anchors"), arms["no-anchors"]),
    attention_of("anchored latents", ablated.get("whole", flamingo), whole),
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
show(means[means.part != "ablation"], percent=shares)

# %% [markdown]
# Now each task. On the left is accuracy. On the right is how often the model gives its commonest answer: 100 is a
# constant answer, and about 50 is right for a balanced Yes or No.

# %% tags=["draw"]
own = results.query("part != 'ablation' and model.str.endswith('anchored') and status == 'ok'")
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
# ## What did it?
#
# Each arm is one small run with one seed. Its interval covers the choice of test samples, and not the luck of
# training, so a gap of a few points says little. `quick` trains no arm.

# %% tags=["draw"]
ablation = means[means.part == "ablation"].sort_values("accuracy", ascending=False, kind="stable")
if len(ablation):
    figure, panel = plots.new_figure(height=0.6 + 0.17 * len(ablation))
    errors = [ablation.accuracy - ablation.ci_low, ablation.ci_high - ablation.accuracy]
    models = ["flamingo" if arm == "paper" else "flamingo-anchored" for arm in ablation.model]
    look = {"color": [plots.model_line(name)["color"] for name in models], "ecolor": "0.6"}
    bars = panel.barh(
        ablation.model,
        100 * ablation.accuracy,
        xerr=100 * np.array(errors),
        label="own signal",
        **look,
    )
    panel.bar_label(bars, fmt="%.1f", padding=6)
    panel.plot(100 * ablation.shuffled, ablation.model, "o", color="k", mfc="w", label="shuffled")
    panel.axvline(
        100 * ablation.blind.iloc[0], color=plots.model_line("blind")["color"], label="blind"
    )
    at = length_name(ablation.context_seconds.iloc[0])
    panel.set(xlabel=f"mean accuracy over tasks at {at} (%)", xlim=(0, 100))
    panel.invert_yaxis()
    figure.legend(loc="outside right center", title="95% intervals")
    note = tables.results_note(results[results.part == "ablation"])
    run.save(ablation, "anchoring_ablation")
    run.save(figure, "anchoring_ablation", note)
show(ablation.drop(columns="part"), percent=shares)

# %% [markdown]
# ## What we found


# %% tags=["draw"]
def span(values):
    return " to ".join(dict.fromkeys(f"{value:.1%}" for value in (values.min(), values.max())))


sentences = []
for (part, name), own in means[means.part != "ablation"].groupby(["part", "model"], sort=False):
    scores = tables.listed(
        f"{r.accuracy:.1%} at {length_name(r.context_seconds)}" for r in own.itertuples()
    )
    where = "Trained on under the hardened preset, " if part == "hardened" else ""
    sentences.append(
        f"{where}{name if where else name.capitalize()} is right on {scores} "
        f"(n = {own.n.min():,} a length), against {span(own.shuffled)} with shuffled signals "
        f"and {span(own.blind)} blind."
    )
if len(ablation):
    arms_found = tables.listed(f"{r.model} {r.accuracy:.1%}" for r in ablation.itertuples())
    sentences.append(f"The smaller runs of the ablation score: {arms_found}.")
if sentences:
    sentences.append("The anchored encoders were taught from the timelines of training samples.")
run.conclude("anchoring", " ".join(sentences) or "This run trains no anchored model.")

# %% [markdown]
# ## Exercises
#
# 1. In the anchor by hand, change `10, 40, 2` to `10, 40, 0`. How much of this head's attention leaves the latent's
#    own stretch?
# 2. Change `places=25` to `places=8`. Which needles now share a place, and what can their latent no longer say?
#
# Next: [15. What length does to retrieval](15_length.ipynb), on the path *beyond the paper*.
