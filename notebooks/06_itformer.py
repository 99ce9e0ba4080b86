# %% [markdown]
# # 6. ITFormer
#
# **Is it enough to keep every patch?** Not at our scale and budget: this model too scores as a blind guess does, and
# the number of its attention scores grows with the square of the length. This notebook shows only what differs from
# [Flamingo](05_flamingo.ipynb).
#
# This is the paper's *full-resolution* model (section 2, appendices A.4 and B.5), thousands of times smaller on
# the CPU profiles.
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
benchmark = None  # a folder in the authors' layout, in place of generated samples

# %% tags=["draw"]
from math import ceil

import tsh
from tsh import plots, tables
from tsh.analysis.published import published_facts
from tsh.analysis.retrieval import signal_gain, task_means
from tsh.run import open_run
from tsh.tables import length_name, show

run = open_run(profile, dataset, data, contexts, settings, from_run, run, preset, model, benchmark)
run.show("06_itformer")

# %% [markdown]
# ## Every patch attends to every other
#
# Flamingo's patches are read only by its latents. ITFormer's first read each other, so there is a score for each
# *pair* of patches. Ten times the length makes a hundred times the scores.

# %%
import torch
from torch import nn

from tsh.models.language.layers import attend

torch.manual_seed(0)
for seconds in 10, 100, 1000:
    patches = torch.randn(ceil(seconds * 100 / 60), 32)  # the paper's patches have 60 rows
    scores = patches @ patches.T / 32**0.5
    mixed = scores.softmax(dim=1) @ patches
    print(f"{seconds:>4} s: {len(patches):>5,} patches, {scores.numel():>9,} scores")

assert torch.allclose(mixed, attend(*[patches[None]] * 3, heads=1)[0], atol=1e-4)

# %% [markdown]
# The layer puts learned projections around that step. ITFormer uses it across the patches of each axis, and again
# between its instruct tokens and the question.
#
# **This layer and the next are the ones that this notebook trains.** Edit them, and Run All trains your version.


# %%
class SelfAttention(nn.Module):
    def __init__(self, width, heads, dropout):
        super().__init__()
        self.heads = heads
        self.to_parts = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.to_output = nn.Sequential(nn.Linear(width, width), nn.Dropout(dropout))

    def forward(self, tokens, mask=None):
        query, key, value = self.to_parts(tokens).chunk(3, dim=-1)
        return self.to_output(attend(query, key, value, self.heads, mask))


# %% [markdown]
# ## The summary knows the question
#
# A few learned *instruct tokens* first attend to the question, and then to the patches, so what they look for depends
# on what is asked. That second step has two parts. The tokens weigh the axes, which pools each patch into one vector.
# Then they attend over those, as Flamingo's latents do. `head_weights` is the softmax of our first cell, for each head.

# %%
from tsh.models.language.itformer import ITFormer, head_weights


class TimeInstructAttention(nn.Module):
    def __init__(self, width, heads, dropout):
        super().__init__()
        self.heads = heads
        self.to_queries = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * width))
        self.to_axis_key = nn.Linear(width, width)
        self.to_memory = nn.Linear(width, 2 * width)
        self.to_output = nn.Sequential(nn.Linear(width, width), nn.Dropout(dropout))

    def forward(self, instruct, series, bias=None):
        axis_query, time_query = self.to_queries(instruct).chunk(2, dim=-1)
        key, value = self.to_memory(self.pool_axes(axis_query, series)).chunk(2, dim=-1)
        return self.to_output(attend(time_query, key, value, self.heads, bias))

    def pool_axes(self, query, series):  # (batch, axes, patches, width) to (batch, patches, width)
        weights = head_weights(query, self.to_axis_key(series.mean(dim=2)), self.heads).mean(dim=2)
        by_head = series.unflatten(-1, (self.heads, -1))
        return torch.einsum("bhv,bvnhd->bnhd", weights, by_head).flatten(-2)


class MyITFormer(ITFormer):
    attention_class, instruct_class = SelfAttention, TimeInstructAttention


# %% [markdown]
# The package's `ITFormer` cuts the patches and stacks these layers. Its instruct tokens enter the language model as a
# short *prefix*, between the question and the reply, in place of Flamingo's gated layers. We measure how differently
# it summarises one signal for two questions. Flamingo's resampler cannot, as it is never given the question.

# %%
shape = tsh.model_config("itformer", profile="smoke").encoder
encoder = MyITFormer(text_width=48, channels=3, **shape.model_dump()).eval()
signal, real = torch.randn(1000, 3), torch.ones(1, 7, dtype=torch.bool)
one, other = (encoder([signal], torch.randn(1, 7, 48), real) for _ in range(2))

print(f"{tuple(signal.shape)} and a question become a prefix of {tuple(one.shape[1:])}")
print(f"Another question moves it by up to {(one - other).abs().max().item():.2g}")

# %% [markdown]
# ## The real run

# %%
config = run.settings.itformer
shape, seconds = config.encoder, min(config.longest, max(run.settings.contexts))
count, channels = ceil(seconds * run.cohort.rate / shape.patch), len(run.cohort.channels)
steps = [
    f"Signal, {length_name(seconds)}\nchannels: {channels}",
    f"Patches of {shape.patch} rows\n{channels} × {count:,} × {shape.width}",
    f"Encoder, {shape.depth} deep\nattention over\nchannels and patches",
    f"Time-instruct attention\n{shape.instruct_tokens} prefix tokens",
]
run.save([steps, "Question", tables.backbone_name(config)], "itformer_architecture")

# %% tags=["draw"]
figure = plots.plot_diagram(*run.read("itformer_architecture"), asks=True)
run.save(figure, "itformer_architecture", "this run's sizes")

# %% [markdown]
# Training and scoring are Flamingo's. A length beyond the profile's budget, or one that runs out of memory, gets a
# status that says so, and no number. As there, `with_edits` makes the model one of your own if you have edited a layer.

# %%
from tsh.models.language.edits import with_edits

itformer = run.fit("itformer", with_edits(config, MyITFormer))
run.save({"itformer": itformer.history}, "itformer_learning")

scored = run.score("itformer", itformer)
run.save(scored, "itformer")
run.save(run.baselines(), "baselines")
gain = run.save(signal_gain(scored.predictions, "itformer"), "itformer_gain")
print(itformer.size or f"Not trained: {itformer.status}")

# %% tags=["draw"]
rows = run.read("retrieval/baselines", "retrieval/itformer")
figure = plots.plot_learning(run.read("itformer_learning"))
run.save(figure, "itformer_learning", rows.model_size.fillna("").iloc[-1])

# %% tags=["draw"]
shown = rows[rows.model != "solver"]
run.save(task_means(shown), "itformer_scores")
run.save(plots.plot_means(shown), "itformer_scores", tables.results_note(shown))

# %% [markdown]
# The gain over the shuffled control, and then each task, in percent with 95% intervals:

# %% tags=["draw"]
gain = run.read("itformer_gain")
show(gain, percent=["gain", "ci_low", "ci_high"])

# %% tags=["draw"]
show(tables.table2(rows[rows.model == "itformer"]).drop(columns="Model"))

# %% [markdown]
# ## What does length cost?
#
# We time each encoder alone, unedited and at the paper's layer sizes, on one random 100 Hz signal in single
# precision. *Plain* attention stores every score, as our first cell did; *fused* attention does not.

# %%
from tsh.analysis.cost import fit_cost, measure_cost

papers = {name: tsh.model_config(name, profile="full") for name in ("flamingo", "itformer")}
shapes = {name: one.encoder for name, one in papers.items()}
plan = run.settings.cost


def cost_on(device, shapes, lengths, training_longest):  # another device is measured anew
    return measure_cost(shapes, lengths, training_longest)


device = torch.cuda.get_device_name() if torch.cuda.is_available() else "cpu"
cost = run.save(run.compute(cost_on, device, shapes, plan.contexts, plan.training_longest), "cost")

backbone_gb = 6.2  # Qwen's 1.54 billion weights, of four bytes each
fits = fit_cost(cost, papers["itformer"].training.batch, published_facts()["card_gb"] - backbone_gb)
fits.loc[fits.encoder != "itformer", "outgrows_at_seconds"] = None
fits = run.save(fits, "cost_fits")

# %% tags=["draw"]
cost = run.read("cost")
figure, panels = plots.new_figure(2, 2, 4.2, sharex=True, sharey="row")
measures = {"seconds": "seconds", "peak_gb": "peak of tensors (GB)"}
for column, mode in zip(panels.T, ("inference", "training"), strict=True):
    for panel, (measure, label) in zip(column, measures.items(), strict=True):
        for (name, attention), own in cost[cost["pass"] == mode].groupby(["encoder", "attention"]):
            line = plots.model_line(name if attention == "fused" else f"{name}-plain")
            panel.plot(own.context_seconds, own[measure], label=f"{name}, {attention}", **line)
        panel.set(yscale="log", ylabel=label, title=f"One {mode} pass")
        plots.plain_ticks(panel.yaxis)
        plots.length_axis(panel, cost.context_seconds)
figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
note = f"the paper's layer sizes; {cost.device[0]}; one pass each"
run.save(figure, "cost", note, data="random signal")

# %% [markdown]
# The slopes of those lines, over their three longest lengths, are the exponents below: 1 is linear growth, and 2 is
# quadratic. Short lengths mostly measure overhead. The last column is an extrapolation: the length at which training
# ITFormer on the paper's batch of 8 would fill a 96 GB card. Half precision would about double the room.

# %% tags=["draw"]
show(run.read("cost_fits").round(2))

# %% [markdown]
# ## What we found

# %% tags=["draw"]
run.conclude("itformer", tables.against_controls("ITFormer", "itformer", rows, gain))

# %% [markdown]
# ## Exercises
#
# 1. Change `for seconds in 10, 100, 1000:` to `for seconds in 10, 100, 3600:`. At four bytes a score, how much memory
#    would 8 heads, 3 axes and a batch of 8 need for an hour?
# 2. At 2.56 s the paper's patch is longer than any needle. Change `config = run.settings.itformer` to
#    `config = run.settings.itformer.changed(encoder={"patch": 20})`, which trains a new model. Does it help?
#
# The second, like an edit to a layer, replaces the saved results of this run, until you undo it and run again.
#
# Next: [7. The oracle](07_oracle.ipynb), on the path *the paper reproduced*.
