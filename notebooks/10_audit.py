# %% [markdown]
# # 10. An audit of the benchmark
#
# How much can be scored without solving a task, and how much can be solved at all?
#
# A score means little until we know its floor and its ceiling. This notebook measures both, for the paper's
# construction and for a *hardened* one. It goes beyond the paper.
#
# *Running time on two cores: up to 1 minute for `quick` and 5 for `laptop`.*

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

# %%
import tsh
from tsh.report import auditing, finding_plots, findings, segmenting, tables
from tsh.report.study import open_study
from tsh.report.style import show

study = open_study(profile, dataset, data, contexts, settings, from_run, run, preset, model)
study

# %% [markdown]
# ## The hardened preset
#
# `tsh.generate(..., preset="hardened")` inserts seamlessly (notebook 2), keeps a quarter of the wordings for the test
# split, and changes the settings below. Where `needles` is set, distractors fill each sample up to that number, so the
# count says nothing. Multi-hop gets bouts `beyond` the answer and on the `opposite` side. State query gets more
# states, with distractors in them.

# %%
hardened = tsh.generate(study.cohort, study.settings.contexts, study.settings.tasks, {"test": 1}, preset="hardened")
show(study.save_table(tables.table10(hardened), "hardened_difficulty"))

# %% [markdown]
# ## The floor
#
# For each task and length we train a forest on one *view* of the training samples. No view holds the signal, or the
# activity of any needle.
#
# | View | What it is given |
# |---|---|
# | constant | nothing: it is the one answer most often right in training |
# | question | the question and the clock |
# | background | those, and the background's true labels |
# | count | the question, and the number of needles |
# | random needle | the needles' places; it answers with one at random, or with the activity under it |
# | positions | the same, and it learns which needle to pick |
#
# Scores are lenient: a Yes to an anomaly need not name it. A shaded cell is a shortcut.

# %%
audit = study.save_table(auditing.audit_table(study), "audit")
note = f"{study.settings.audit_samples:,} test samples a cell; mean over lengths"
study.save_figure(finding_plots.plot_audit(audit), "audit", note)

# %% [markdown]
# The mean over tasks, at each length. Gains are paired by sample, with 95% intervals.

# %%
show(study.save_table(auditing.audit_means(audit), "audit_means"))

# %% [markdown]
# Some of what positions gain cannot be designed away: the longest needle is a good guess at the longest bout, and the
# third after something is never the first.
#
# ## The ceiling
#
# Suppose a needle's boundaries were given. Could its activity be told? We ask the segmenter's network, which also
# sees the rest of the window. At 2.56 s the shortest needles are a few samples, and at every length mean alignment has
# removed the posture that separates sitting from standing. This is the ceiling of one small model, and a better one
# may pass it.

# %%
segmenting.train_segmenters(study)
errors = segmenting.needle_errors(study)
if len(errors):
    figure = finding_plots.plot_ceiling(errors, len(study.cohort.activities))
    study.save_figure(figure, "ceiling", f"{errors.n.min():,} to {errors.n.max():,} needles a point; 95% intervals")

# %% [markdown]
# ## What we found

# %%
study.conclude("audit", findings.audit(audit))

# %% [markdown]
# **Try:** `make paper PRESET=hardened` trains and scores every model on the hardened benchmark.
