# %% [markdown]
# # 6. ITFormer
#
# Is it enough to keep every patch?
#
# This is the paper's *full-resolution* model (section 2, appendices A.4 and B.5). On the CPU profiles it is scaled down
# about a thousandfold, around a built-in language model, and it learns from nothing.
#
# *Running time on two cores: up to 4 minutes for `quick` and 12 for `laptop`.*

# %% tags=["parameters"]
profile = "quick"  # smoke, quick, laptop or full
dataset = None  # simulated, selfback, capture24, wisdm or csv; None keeps the profile's
data = None  # its zip, folder or file
contexts = None  # seconds, such as [30, 300]
settings = None  # a YAML file that overrides the profile
from_run = None  # score that run's checkpoints, and train nothing
run = None  # names the output folders
preset = None  # paper or hardened
model = None  # a model of your own, as module:callable
benchmark = None  # a folder in the authors' layout, in place of generated samples

# %%
from tsh.analysis.retrieval import signal_gain
from tsh.report import diagrams, findings, result_plots, tables
from tsh.report.checkpoints import train, trained_checkpoints
from tsh.report.results import describe_checkpoints, model_size, score_baseline, score_trained
from tsh.report.study import open_study
from tsh.report.style import show

study = open_study(profile, dataset, data, contexts, settings, from_run, run, preset, model, benchmark)
study

# %% [markdown]
# ## The architecture
#
# Every patch attends to every other, so time grows with the square of the length; fused attention keeps memory linear.
# Learned *instruct tokens* read the question, pool the three axes, and then attend over time. They enter the language
# model as a short prefix. Unlike Flamingo's latents, they know what is being asked when they summarise.

# %%
config = study.settings.itformer
figure = diagrams.plot_architecture(config, min(config.longest, max(study.settings.contexts)), study.cohort.rate)
study.save_figure(figure, "itformer_architecture", "this run's sizes")

# %% [markdown]
# ## Training
#
# One model learns all tasks and lengths together, with the loss on the rationale and answer alone. The checkpoint
# with the best validation loss is kept. The CPU profiles take few samples beyond 100 s, which are slow. Much of the
# early fall in loss is the model learning how a rationale is worded, which needs no signal.

# %%
train(study, "itformer")
trained = trained_checkpoints(study, "itformer")
print(describe_checkpoints(trained))
study.save_figure(result_plots.plot_learning(trained), "itformer_learning", "".join(map(model_size, trained.values())))

# %% [markdown]
# ## Scores
#
# Percent correct on the test participants, with 95% intervals. A cell without a number says why.

# %%
results, predictions = score_trained(study, "itformer")
show(tables.table2(results))

# %% [markdown]
# Some of its answers, right and wrong. A fluent rationale is no sign that the model has looked.

# %%
show(tables.examples_table(study.bench, predictions))

# %% [markdown]
# ## Does it read the signal?
#
# A model can score well above zero by guessing well. So we score it again with each sample's signal swapped for
# another's from the same cell. What accuracy loses is what the model had read from the signal.

# %%
_, control = score_trained(study, "itformer", shuffle=True)
gain = study.save_table(signal_gain(predictions, control), "itformer_gain")
show(gain)

# %% [markdown]
# Where the interval includes zero, this run cannot tell the model from one that ignores its signal.
#
# ## What we found

# %%
study.conclude("itformer", findings.reader("ITFormer", results, score_baseline(study, "blind").results, gain))

# %% [markdown]
# **Try:** `itformer: {encoder: {patch: 10}}` in a settings file. At 2.56 s the paper's patch is longer than any needle.
