# %% [markdown]
# # 3. Ten tasks
#
# What is a model asked, and how do we know that the gold answer is right?
#
# This notebook generates the benchmark and shows a sample of each task: our versions of the paper's Figure 1,
# Figures 3 to 12, and Tables 1 and 10.
#
# *Running time on two cores: under a minute.*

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
from tsh.report import findings, result_plots, signal_plots, tables
from tsh.report.study import open_study
from tsh.report.style import show

study = open_study(profile, dataset, data, contexts, settings, from_run, run, preset, model)
study

# %% [markdown]
# ## Samples are recipes
#
# A sample is stored as a few numbers that say which pieces of which recordings go where. Its signal is built when
# someone asks for it, so a two-hour sample is no dearer to make than a two-second one.

# %%
bench = study.bench
print(f"{len(bench):,} samples; {len(bench.infeasible)} cells could not be built")
show(bench.table.groupby("task", sort=False).head(1)[["task", "context_seconds", "question", "answer"]])

# %% [markdown]
# The gold answer is not remembered from the construction. A solver works it out from the finished timeline, and a
# sample whose answer is not unique is drawn again.

# %%
sample = signal_plots.example(bench, "localization", near=3600)
study.save_figure(signal_plots.plot_construction(sample), "figure01")

# %% [markdown]
# ## The tasks
#
# Each has twenty wordings with one meaning. In the pictures, the strip on top is the timeline, needles are shaded,
# and a dashed box marks a time range that is the answer.

# %%
show(study.save_table(tables.table1(bench), "table01"))


# %%
def draw(*tasks):
    for task in (task for task in tasks if task in set(bench.table.task)):
        figure = signal_plots.plot_sample(signal_plots.example(bench, task, near=100))
        study.save_figure(figure, f"figure{tsh.TASKS.index(task) + 3:02}")


# %% [markdown]
# ### Direct retrieval
#
# Is it there, when, and how often? Existence and localization add distractors of the same regime, so that noticing
# *an* insertion is not enough. In existence the needles are drawn without regard to the verdict, and cannot tell it.

# %%
draw("existence", "localization", "counting")

# %% [markdown]
# ### Temporal reasoning
#
# These relate one bout to another, or to its surroundings. Activities are paired at random, so knowing what people
# usually do next is no help. The antecedent is the *needle* before the named one: the ten samples of background
# between them are skipped.

# %%
draw("ordering", "state_query", "antecedent")

# %% [markdown]
# ### Multi-step reasoning
#
# Comparison needs every bout measured; periods *without* an activity include those before its first bout and after its
# last. Multi-hop counts outward from its anchor, so the first bout before it is the nearest.

# %%
draw("comparison", "multi_hop")

# %% [markdown]
# ### Contextual anomalies
#
# Nobody says what to look for. The background holds one regime, every sample has needles of that regime, and half of
# them also have one from the other.

# %%
draw("anomaly_detection", "anomaly_localization")

# %% [markdown]
# ## Difficulty is data
#
# These are this run's settings; by default they are the paper's Table 10. Needle lengths, gaps and margins are shares
# of the context, and the last two are capped at a number of samples.

# %%
show(study.save_table(tables.table10(bench), "table10"))

# %% [markdown]
# The paper's settings leave shortcuts, and by default we keep them. An anomalous sample has one needle more than a
# normal one, the answer to multi-hop is the outermost needle, and counting and comparison have no distractors.
# Notebook 10 measures them, and closes them in the `hardened` preset.
#
# ## What had to be stitched
#
# Where a split has fewer than five separate stretches of the needed kind for an activity, the background or needle is
# joined from pieces, with blended seams. A long stitched window may use a piece more than once. Results on such
# samples say less about real days than results on unbroken recordings.

# %%
study.save_figure(result_plots.plot_stitching(bench.table), "stitching")
show(study.save_table(bench.infeasible, "infeasible"))

# %% [markdown]
# ## What we found

# %%
study.conclude("tasks", findings.tasks(bench))

# %% [markdown]
# **Try:** `difficulty: {position: end, counting: {bouts: [1, 8]}}` in a settings file, or other lengths with
# `papermill notebooks/03_tasks.ipynb out.ipynb -y 'contexts: [30, 300]'`.
