# %% [markdown]
# # 5. Flamingo
#
# **What survives when a signal of any length is squeezed into a fixed number of vectors?** At our scale and budget we
# cannot say, as this model does not learn to use its signal: it learns how rationales are worded, and scores as a blind
# guess does. Here we build it, train it, and show how to tell that. [Notebook 14](14_anchoring.ipynb) changes its
# encoder until it does read.
#
# This is the paper's *latent resampling* model (sections 2 and 3). On the CPU profiles it is thousands of times
# smaller, around a built-in language model, and it learns from nothing.
#
# *Running time on one core: about 2 minutes for `quick` and 13 for `laptop`, nearly all in the section "The real
# run". A second time takes seconds.*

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

import pandas as pd

import tsh
from tsh import plots, tables
from tsh.analysis.retrieval import signal_gain, task_means
from tsh.run import open_run
from tsh.tables import length_name, show

run = open_run(profile, dataset, data, contexts, settings, from_run, run, preset, model, benchmark)
run.show("05_flamingo")

# %% [markdown]
# ## One sample
#
# The model gets the signal and the question. It is trained to write the rationale, which ends in the answer.

# %%
bench = run.bench
sample = tables.example(bench, "localization", near=10)
print(sample.rationale)
sample.plot()

# %% [markdown]
# ## Patches and latents
#
# Each axis is cut into *patches* of a few rows, and each patch becomes one vector. A fixed number of learned vectors,
# the *latents*, then take the patches' place. The number of patches for each latent is the paper's *compression
# ratio*.

# %%
import torch
from torch import nn

config = run.settings.flamingo
signal, size = torch.from_numpy(sample.signal), config.encoder.patch
patches = nn.functional.pad(signal.T, (0, -len(signal) % size)).unflatten(1, (-1, size))
print(f"{tuple(signal.shape)} becomes {tuple(patches.shape)}: axes, patches, rows of a patch")

rows = pd.Series(run.settings.contexts) * bench.cohort.rate
sizes = pd.DataFrame({"context_seconds": run.settings.contexts, "patches": (rows / size).map(ceil)})
sizes = sizes.assign(latents=config.encoder.latents, ratio=sizes.patches / config.encoder.latents)
show(sizes)

# %% [markdown]
# ## The resampler
#
# Each latent scores every patch, and takes the mean of the patches weighted by those scores. That is one head of
# attention. Whatever the number of patches, one vector comes out for each latent. `attend` is this same step for a
# batch and several heads, in one fused call.

# %%
from tsh.models.language.layers import attend, feed_forward

torch.manual_seed(0)
latents, embed = torch.randn(1, 64, 32), nn.Linear(size, 32)
for seconds in 2, 7200:
    tokens = embed(torch.randn(1, ceil(seconds * 100 / size), size))
    by_hand = (latents @ tokens.mT / 32**0.5).softmax(dim=-1) @ tokens
    assert torch.allclose(by_hand, attend(latents, tokens, tokens, heads=1), atol=1e-4)
    print(f"{seconds:>4} s: {tuple(tokens.shape[1:])} becomes {tuple(by_hand.shape[1:])}")

# %% [markdown]
# A layer of the resampler puts learned projections around that step, and lets the latents read each other too. Each
# patch arrives with a learned position, since a mean alone would forget their order. `bias` is for
# [notebook 14](14_anchoring.ipynb).
#
# **This layer and the next are the ones that this notebook trains.** Edit them, and Run All trains your version.


# %%
class ResamplerLayer(nn.Module):
    def __init__(self, shape):
        super().__init__()
        self.heads, inner = shape.heads, shape.heads * shape.head_width
        self.patch_norm, self.latent_norm = nn.LayerNorm(shape.width), nn.LayerNorm(shape.width)
        self.to_query = nn.Linear(shape.width, inner, bias=False)
        self.to_memory = nn.Linear(shape.width, 2 * inner, bias=False)
        self.to_output = nn.Linear(inner, shape.width, bias=False)
        self.feed_forward = feed_forward(shape.width, shape.expansion)

    def forward(self, latents, tokens, bias=None):
        normed, memory = self.latent_norm(latents), self.patch_norm(tokens)
        if bias is None:
            memory = torch.cat([memory, normed], dim=1)
        key, value = self.to_memory(memory).chunk(2, dim=-1)
        read = attend(self.to_query(normed), key, value, self.heads, bias)
        latents = latents + self.to_output(read)
        return latents + self.feed_forward(latents)


# %% [markdown]
# The latents are chosen before the question is known. If they drop the needle, no question can bring it back.
#
# ## Gated cross-attention
#
# Before every layer of the language model, each token of text attends to the latents, and then passes through a small
# network. A learned *gate* scales what each of the two adds.


# %%
class GatedCrossAttention(nn.Module):
    def __init__(self, shape, text_width):
        super().__init__()
        self.heads, inner = shape.heads, shape.heads * shape.head_width
        self.norm = nn.LayerNorm(text_width)
        self.to_query = nn.Linear(text_width, inner, bias=False)
        self.to_memory = nn.Linear(shape.width, 2 * inner, bias=False)
        self.to_output = nn.Linear(inner, text_width, bias=False)
        self.feed_forward = feed_forward(text_width, shape.expansion)
        self.gates = nn.Parameter(torch.zeros(2))

    def remember(self, latents):  # once for a batch, however many tokens are written
        self.memory = self.to_memory(latents)

    def forward(self, text):
        key, value = self.memory.chunk(2, dim=-1)
        gates = self.gates.tanh()
        read = attend(self.to_query(self.norm(text)), key, value, self.heads)
        text = text + gates[0] * self.to_output(read)
        return text + gates[1] * self.feed_forward(text)


# %% [markdown]
# The package's `Flamingo` cuts the patches and stacks these layers. `with_edits` gives the settings that train it with
# ours. As long as they are the package's own, word for word, it changes nothing. Once one is edited, the model is an
# encoder of your own: it trains anew in this process, and `tsh.load_model` asks for `architecture=MyFlamingo`.

# %%
from tsh.models.language.edits import with_edits
from tsh.models.language.flamingo import Flamingo


class MyFlamingo(Flamingo):
    resampler_class, gate_class = ResamplerLayer, GatedCrossAttention


# %% [markdown]
# Both gates start at zero, so that a pretrained language model begins as the model that it was. We build a small
# network, and measure how far the signal moves its logits with the gates as they start, and with them open.

# %%
from tsh.models.language.examples import compact_text, prompt_of
from tsh.models.language.network import build_network

small = tsh.model_config("flamingo", profile="smoke", encoder={"head_start": False})
cohort = tsh.load_cohort("simulated", participants=12, hours=0.5)
lessons = tsh.generate(cohort, [10], ["localization"], {"train": 240})
text = compact_text(lessons, {})
network = build_network(with_edits(small, MyFlamingo), text)


def batch_of(samples):
    tokens = [text.encode(prompt_of(one, small), one.rationale) for one in samples]
    return network.batch(tokens, [one.signal for one in samples])


# %%
def effect_of_signal(batch):
    silent = batch | {"signals": [torch.zeros_like(batch["signals"][0])]}
    return (network(**batch)["logits"] - network(**silent)["logits"]).abs().max().item()


print(f"As they start: {effect_of_signal(batch_of([lessons[0]])):.3g}")
for block in network.bridge.blocks:
    block.gates.data.fill_(0.5)
print(f"Open: {effect_of_signal(batch_of([lessons[0]])):.3g}")

# %% [markdown]
# ## The tokens
#
# The built-in language model has a token for each word. It writes a time as two tokens: a hundredth of the window,
# such as `<p41>`, and a hundredth of that, such as `<f7>`. The loss is on the reply alone, shown in bold. Only the
# marked tokens need the signal; the rest follow from the question, or repeat what came before.

# %%
from html import escape

from IPython.display import HTML

tokens = text.encode(prompt_of(lessons[0], small), lessons[0].rationale)
prompt = [escape(text.vocabulary[i]) for i in tokens.before + tokens.after]
reply = [text.vocabulary[i] for i in tokens.target]
need_signal = [i for i, word in enumerate(reply) if word.startswith(("<p", "<f"))][:4]
marked = [f"<mark>{w}</mark>" if i in need_signal else w for i, w in enumerate(map(escape, reply))]
HTML(f"<code>{' '.join(prompt)} <b>{' '.join(marked)}</b></code>")

# %% [markdown]
# ## A training loop
#
# Training is next-token prediction on those replies. Here are some steps of it, on simulated samples. We follow the
# loss of the tokens that write a time apart from that of the others.

# %%
optimizer = torch.optim.AdamW(network.parameters(), lr=3e-3)
times = torch.tensor([i for i, word in enumerate(text.vocabulary) if word.startswith(("<p", "<f"))])
losses = []
for step in range(30):
    batch = batch_of([lessons[(8 * step + index) % len(lessons)] for index in range(8)])
    real = batch["labels"] >= 0  # the others are prompt and padding
    logits, labels = network(**batch)["logits"][real], batch["labels"][real]
    each = nn.functional.cross_entropy(logits, labels, reduction="none")
    each.mean().backward()
    optimizer.step()
    optimizer.zero_grad()
    is_time = torch.isin(labels, times)
    losses.append([part.mean().item() for part in (each, each[is_time], each[~is_time])])

# %%
figure, panel = plots.new_figure(height=2.4)
panel.plot(losses, label=["all tokens", "times", "the other tokens"])
panel.set(xlabel="step", ylabel="loss (nats)", ylim=0)
figure.legend(loc="outside right center")
figure

# %% [markdown]
# The loss falls fast, because most tokens are wording. A falling loss is no sign that the model reads.
#
# ## The real run
#
# These are the sizes of this run's model.

# %%
longest = sizes[sizes.context_seconds <= max(config.longest, sizes.context_seconds[0])].iloc[-1]
channels = len(bench.cohort.channels)
steps = [
    f"Signal, {length_name(longest.context_seconds)}\nchannels: {channels}",
    f"Patches of {size} rows\n{channels} × {longest.patches:,.0f} × {config.encoder.width}",
    f"Resampler, {config.encoder.depth} deep\n{channels} × {config.encoder.latents} latents\n"
    f"({longest.ratio:,.1f} patches each)",
    "Gated cross-attention\nbefore every layer",
]
run.save([steps, "Question", tables.backbone_name(config)], "flamingo_architecture")

# %% tags=["draw"]
figure = plots.plot_diagram(*run.read("flamingo_architecture"))
run.save(figure, "flamingo_architecture", "this run's sizes")

# %% [markdown]
# One model learns all tasks and lengths together. `run.fit` is the loop above with a schedule, validation and
# checkpoints. It keeps the weights with the best validation loss, resumes if it is stopped, and returns at once if
# any run has trained this model before. The CPU profiles make one pass over their samples, take few beyond 100 s, and
# open the gates before they start (`head_start`), having no pretraining to protect.

# %%
flamingo = run.fit("flamingo", with_edits(config, MyFlamingo))
run.save({"flamingo": flamingo.history}, "flamingo_learning")
print(flamingo.size or f"Not trained: {flamingo.status}")

# %%
scored = run.score("flamingo", flamingo)
run.save(scored, "flamingo")
run.save(run.baselines(), "baselines")
own = scored.predictions.query("model == 'flamingo'")
answers = run.save(tables.some_answers(own, bench), "flamingo_answers")
gain = run.save(signal_gain(scored.predictions, "flamingo"), "flamingo_gain")

# These rows join compression.csv.
means = task_means(scored.rows.query("model == 'flamingo'")).merge(sizes)
means = means.assign(kind="retrieval", varied="length", score=means.accuracy)
means = run.save(means[tables.COMPRESSION], "compression/flamingo")

# %% tags=["draw"]
rows = run.read("retrieval/baselines", "retrieval/flamingo")
figure = plots.plot_learning(run.read("flamingo_learning"))
run.save(figure, "flamingo_learning", rows.model_size.fillna("").iloc[-1])

# %% [markdown]
# ## Does it read the signal?
#
# A model can score well above zero by guessing well. So it stands beside two controls. `blind` never sees a signal.
# `flamingo-shuffled` is this same model, given the signal of another sample of the same task and length.

# %% tags=["draw"]
shown = rows[rows.model != "solver"]
run.save(task_means(shown), "flamingo_scores")
run.save(plots.plot_means(shown), "flamingo_scores", tables.results_note(shown))

# %% [markdown]
# What accuracy loses by the shuffle is what the model had read from the signal. Where the interval includes zero, this
# run cannot tell it from a model that ignores its signal.

# %% tags=["draw"]
gain = run.read("flamingo_gain")
show(gain, percent=["gain", "ci_low", "ci_high"])

# %% [markdown]
# Here is each task, in percent with 95% intervals. Yes and No are balanced, so a constant answer scores exactly 50.

# %% tags=["draw"]
show(tables.table2(rows[rows.model == "flamingo"]).drop(columns="Model"))

# %% [markdown]
# And some of its answers, right and wrong. A fluent rationale is no sign that the model has looked.

# %% tags=["draw"]
show(run.read("flamingo_answers")[["correct", "gold", "question", "output"]])

# %% [markdown]
# ## What we found

# %% tags=["draw"]
run.conclude("flamingo", tables.against_controls("Flamingo", "flamingo", rows, gain))

# %% [markdown]
# ## Exercises
#
# 1. In the small loop, change `range(30)` to `range(150)`. The loss levels off well above zero. Which tokens are
#    left?
# 2. Change `config = run.settings.flamingo` to `config = run.settings.flamingo.changed(encoder={"latents": 8})`,
#    which tightens the bottleneck eightfold and trains a new model. Does the score move?
#
# The second, like an edit to a layer, replaces the saved results of this run, until you undo it and run again.
#
# Next: [6. ITFormer](06_itformer.ipynb), on the path *the paper reproduced*.
