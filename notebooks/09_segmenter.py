# %% [markdown]
# # 9. Segment, then reason
#
# Can a model keep temporal detail without quadratic cost, as the paper's conclusion asks?
#
# The oracle showed that the questions are easy once the timeline is known. So here a small network does nothing but
# write the timeline, and something else answers from it. This goes beyond the paper.
#
# *Running time on two cores: up to 3 minutes for `quick` and 30 for `laptop`.*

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
import pandas as pd

from tsh.report import auditing, finding_plots, findings, result_plots, segmenting, signal_plots, tables
from tsh.report.results import score_baseline
from tsh.report.study import open_study
from tsh.report.style import show

study = open_study(profile, dataset, data, contexts, settings, from_run, run, preset, model)
study

# %% [markdown]
# ## Label every frame
#
# A needle's length is a share of its window, so a fixed number of frames resolves it at any context length. Each frame
# is described by its level, by the size of its changes at several time scales, and by a spectrum. A U-Net then says
# where needles start and end, what each is, and what lies under them. It learns from the training participants alone.
#
# We train one for each *preset*: the paper's construction, and the hardened one of notebook 10.

# %%
trained = segmenting.train_segmenters(study)
assert trained, "The setting `segment` names no preset."
size = segmenting.segmenter_size(next(iter(trained.values())))
study.save_figure(result_plots.plot_learning(trained), "segmenter_learning", size)

# %% [markdown]
# ## Predicted against true
#
# A decoder picks the likeliest layout of needles. It does not know the question. Below is the first test sample of
# each length, in order of id; none was chosen by eye.

# %%
shown = next(iter(trained))
bench, outputs = study.bench_under(shown), segmenting.segmenter_outputs(study, shown)
firsts = outputs.merge(bench.table).sort_values(["context_seconds", "id"]).drop_duplicates("context_seconds")
pairs = [(bench[row.id], row.timeline) for row in firsts.itertuples()]
study.save_figure(signal_plots.plot_predictions(pairs), "segmenter_timelines", f"{shown} preset; {size}")

# %% [markdown]
# ## Two readers
#
# Both are given a problem, and never the true timeline or query.
#
# - `segmenter` **recognises our question wordings**, and would not understand others. It draws many timelines that fit
#   the signal, the question, and the way the task laid out its needles in training. The symbolic solver answers each,
#   and the answer that suits most of them wins. Where a preset has a shortcut, this reader learns it.
# - `segmenter-lm` is the untagged oracle's language model, unchanged, reading the one likeliest timeline. It has
#   only ever seen true timelines, so a missed needle leaves it with a question that has no answer.

# %%
blind = [score_baseline(study, "blind", name).results for name in trained]
results = pd.concat([*segmenting.segmenter_results(study), *blind], ignore_index=True)
study.save_figure(finding_plots.plot_segmenter(results), "segmenter", tables.results_note(results))
show(study.save_table(auditing.preset_means(results), "segmenter_means"))

# %% [markdown]
# On the paper's preset the network can read the marks that insertion leaves, and the reader can use the shortcuts. The
# hardened preset takes both away, and has more needles, so its score is the more cautious one.

# %%
show(study.save_table(auditing.preset_tasks(results), "segmenter_tasks"))

# %% [markdown]
# ## What goes wrong
#
# Each true needle is matched to the predicted needle that overlaps it best. It is *missed* if there is none. Otherwise
# it may have the *wrong activity*, or the right one with *wrong boundaries*: an IoU below 0.5.

# %%
errors = study.save_table(segmenting.needle_errors(study), "segmenter_errors")
study.save_figure(finding_plots.plot_fates(errors), "segmenter_errors", size)

# %% [markdown]
# The same by regime, for the shortest length. Insertion removes a needle's posture, so a still needle in a still
# background leaves little to find.

# %%
show(errors[errors.context_seconds == errors.context_seconds.min()].filter(regex="^(?!named|context)"))

# %% [markdown]
# ## What we found

# %%
study.conclude("segmenter", findings.accuracies(results[results.model != "blind"]))

# %% [markdown]
# **Try:** `segmenter: {steps: 10000}` in a settings file, or load a checkpoint as a model of your own with
# `tsh.load_model("build/quick/models/segmenter")`.
