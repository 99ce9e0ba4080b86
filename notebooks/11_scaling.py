# %% [markdown]
# # 11. Accuracy against length
#
# Does retrieval get harder as the context grows?
#
# This notebook gathers every model's scores into our Table 2 and Figure 2b, and puts the published ones beside them. It
# trains nothing: a model without a checkpoint is listed with the command that makes one.

# %% tags=["parameters"]
profile = "quick"  # smoke, quick, laptop or full
dataset = None  # simulated, selfback or capture24; None keeps the profile's
data = None  # its zip or folder
contexts = None  # seconds, such as [30, 300]
settings = None  # a YAML file that overrides the profile
from_run = None  # score that run's checkpoints, and train nothing
run = None  # names the output folders

# %%
import tsh
from tsh.report import result_plots, tables
from tsh.report.results import all_results
from tsh.report.study import open_study
from tsh.report.style import show

study = open_study(profile, dataset, data, contexts, settings, from_run, run)
study

# %% [markdown]
# ## One scorer for all
#
# An answer is read as a person would read it. A time range is right if its intersection with the gold range is at least
# half of their union. An empty, hedged or double answer is wrong, and stays in the count.

# %%
gold = "From 11:59:58:000 PM to 12:00:02:000 AM."
for output in "**Answer:** 23:59:59 - 00:00:02", "Answer: 11:59:50 to 11:59:59", "Maybe 11:59:58 to 12:00:02":
    print(f"{output:34}", tsh.score("localization", gold, output))

# %% [markdown]
# ## Three reference points
#
# - `chance` guesses uniformly, in the right form.
# - `blind` learns the best answer from the question and the clock, and never sees the signal. It, not chance, is the
#   line to beat: always saying No is right on half of the anomaly samples.
# - `solver` reads the true timeline. It must score 100%, or the questions, the gold answers and the scorer disagree.

# %%
results = study.save_table(all_results(study), "retrieval")
assert (results.query("model == 'solver' and status == 'ok'").accuracy == 1).all()
show(study.save_table(tables.models_table(results), "models"))

# %% [markdown]
# ## Figure 2b
#
# The authors' scorer does not check which activity is named as the anomaly, so beside their numbers we use the same
# *lenient* rule. A `-shuffled` model was given another sample's signal. Unless this is the `full` profile, the two
# panels differ in data and in model size: compare their shapes, not their levels.

# %%
study.save_figure(result_plots.plot_scaling(results), "figure02b", tables.results_note(results))
show(study.save_table(tables.comparison_table(results), "means"))

# %% [markdown]
# ## Table 2
#
# Percent correct by the strict rule, with 95% intervals. The intervals are over samples; they do not cover the choice
# of test participants or of the seed.

# %%
show(study.save_table(tables.table2(results), "table02"))

# %% [markdown]
# The paper's own cells, each as ours (lenient) / published:

# %%
show(study.save_table(tables.published_by_task(results), "table02_published"))

# %% [markdown]
# **Try:** your own model. Any function from a list of problems to a list of strings goes through the same scorer:
# `tsh.summarize(tsh.evaluate(lambda problems: ["No"] * len(problems), study.bench))`.
