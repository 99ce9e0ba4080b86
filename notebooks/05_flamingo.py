# %% [markdown]
# # 5. Flamingo
#
# What survives when a signal of any length is squeezed into a fixed number of tokens?
#
# This is the paper's *latent resampling* model (sections 2 and 3). On the CPU profiles it is scaled down about a
# thousandfold, around a built-in language model, and it learns from nothing.
#
# *Running time on two cores: up to 5 minutes for `quick` and 20 for `laptop`.*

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
# Each axis is cut into patches, and a learned position is added to each. A few *latents* then attend to the patches
# and take their place: as many for two hours as for two seconds, and chosen before the question is known. The
# language model reads the latents through cross-attention in every layer. Gates that start shut let it begin as the
# model it was.

# %%
config = study.settings.flamingo
figure = diagrams.plot_architecture(config, min(config.longest, max(study.settings.contexts)), study.cohort.rate)
study.save_figure(figure, "flamingo_architecture", "this run's sizes")

# %% [markdown]
# ## Training
#
# One model learns all tasks and lengths together, with the loss on the rationale and answer alone. The checkpoint
# with the best validation loss is kept. The CPU profiles take few samples beyond 100 s, which are slow. Much of the
# early fall in loss is the model learning how a rationale is worded, which needs no signal.

# %%
train(study, "flamingo")
trained = trained_checkpoints(study, "flamingo")
print(describe_checkpoints(trained))
study.save_figure(result_plots.plot_learning(trained), "flamingo_learning", "".join(map(model_size, trained.values())))

# %% [markdown]
# ## Scores
#
# Percent correct on the test participants, with 95% intervals. A cell without a number says why.

# %%
results, predictions = score_trained(study, "flamingo")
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
_, control = score_trained(study, "flamingo", shuffle=True)
gain = study.save_table(signal_gain(predictions, control), "flamingo_gain")
show(gain)

# %% [markdown]
# Where the interval includes zero, this run cannot tell the model from one that ignores its signal.
#
# ## What we found

# %%
study.conclude("flamingo", findings.reader("Flamingo", results, score_baseline(study, "blind").results, gain))

# %% [markdown]
# **Try:** `flamingo: {encoder: {latents: 8}}` in a settings file, to tighten the bottleneck.
