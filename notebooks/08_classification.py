# %% [markdown]
# # 8. Classification
#
# Does a longer window make an activity easier to name, even though it is more compressed?
#
# This is the other half of the paper's thesis (appendix A): no needles, just one label for a whole window. We make our
# versions of its Figure 2a and Tables 3 to 9, and add the baseline that the field would expect.
#
# *Running time on two cores: up to 5 minutes for `quick` and 12 for `laptop`.*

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
from tsh.report import classification, findings, scaling_plots, tables, window_tables
from tsh.report.checkpoints import train_chains
from tsh.report.study import open_study
from tsh.report.style import show

study = open_study(profile, dataset, data, contexts, settings, from_run, run, preset, model)
study

# %% [markdown]
# ## Windows
#
# Each recording is cut into windows that do not overlap. A window gets the activity that covers at least 60% of it, and
# is dropped if there is none. Only row numbers are kept; a window's signal is filtered down to 50 Hz when it is read.
#
# On Capture-24 the table also counts by the authors' looser rule (60% labelled, and 60% of *that* one activity), beside
# their Table 3. It is a check of our ingest.

# %%
plan = study.settings.classification
show(study.save_table(window_tables.table3(study.cohort, plan.contexts), "table03"))

# %% [markdown]
# Short windows are plentiful, so they are sampled down to a cap. Where natural windows lack most activities, as beyond
# selfBACK's three-minute bouts, we stitch them from one person's bouts, with a majority of 60 to 100%. Such windows
# repeat their signal. They are labelled wherever they appear, and no verdict rests on them.

# %%
windows = {seconds: study.windows(seconds) for seconds in plan.contexts}
show(study.save_table(window_tables.table4(windows, plan.sizes), "table04"))

# %% [markdown]
# These are the classes of the test windows (Table 7); those of the other two splits are saved as Tables 5 and 6.

# %%
for split, name in ("train", "table05"), ("val", "table06"), ("test", "table07"):
    counts = study.save_table(window_tables.class_table(windows, split), name)
show(counts)

# %% [markdown]
# ## A curriculum
#
# Both architectures answer in text, and go through the same training code as for retrieval. Each learns the shortest
# windows first, and every longer stage starts from the one before. Flamingo's table of positions is stretched to the
# new length and goes on training. A longer stage has therefore also had more training, which the comparison cannot
# separate.

# %%
train_chains(study, [classification.curriculum(study, name) for name in plan.models])
done = classification.classify_all(study)
results = study.save_table(classification.classification_results(study, done), "classification")

# %% [markdown]
# ## Scores
#
# Macro-F1 and balanced accuracy weigh every class alike, so `majority`, which always names the commonest, scores low.
# `xgboost` reads ordinary features of the window: levels, spreads and spectra. Windows of one person are alike, so the
# intervals resample *people*; with few test participants they are rough.

# %%
note = f"{len(study.cohort.splits['test'])} test participants; {tables.size_note(results)}".strip("; ")
study.save_figure(scaling_plots.plot_classification(results), "figure02a", note)
show(study.save_table(window_tables.table9(results), "table09"))

# %% [markdown]
# ## Which classes are confused?
#
# A row is the true activity, and a column the answer. Look for activities that move the wrist alike.

# %%
confusions = study.save_table(classification.confusion_results(study, done), "confusion")
seconds = min(plan.contexts, key=lambda length: abs(length - 10))
study.save_figure(scaling_plots.plot_confusions(confusions, seconds), "confusion", note)

# %% [markdown]
# And F1 for each class and length, our Table 8:

# %%
per_class = study.save_table(classification.per_class_results(study, done), "classification_by_class")
show(study.save_table(window_tables.table8(per_class, results), "table08"))

# %% [markdown]
# ## What we found

# %%
study.conclude("classification", findings.classification(results))

# %% [markdown]
# **Try:** `classification: {contexts: [60]}` in a settings file, to see what a long stage learns without the
# curriculum.
