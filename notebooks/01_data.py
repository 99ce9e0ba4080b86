# %% [markdown]
# # 1. The data
#
# What does a wrist look like to an accelerometer, and how much of each activity is there to hide?
#
# TS-Haystack is cut from recordings in which someone has marked what the wearer was doing. This notebook loads such
# a *cohort* and looks at it (the paper's section 3 and the start of appendix B.2). The first load reads the files
# into a cache; later ones take a moment.
#
# Every notebook has the parameters below. They mirror the variables of `make`, and papermill can set them. The
# line after them says which run made the outputs that you see.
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
from tsh.data.staging import describe_report
from tsh.report import findings, signal_plots, tables
from tsh.report.study import open_study
from tsh.report.style import show

study = open_study(profile, dataset, data, contexts, settings, from_run, run, preset, model)
study

# %% [markdown]
# ## A cohort
#
# The sensor reports acceleration along three axes, in units of gravity (g). A *bout* is a stretch of one activity.
# It ends where the label changes, where the label is missing, and where the clock jumps. The bout index lists them
# all; needles are cropped from it.

# %%
cohort = study.cohort
print(f"{len(cohort.participants)} people, {len(cohort.signal) / cohort.rate / 3600:.1f} h at {cohort.rate:g} Hz")
if cohort.report:  # what the loader had to drop or mend
    print(describe_report(cohort))
show(cohort.bouts.head())

# %% [markdown]
# Each activity belongs to a *regime*, sedentary or active. The two anomaly tasks ask for a bout from the wrong one.

# %%
show(study.save_table(tables.cohort_table(cohort), "cohort"))

# %% [markdown]
# ## Up close
#
# At rest the sensor feels only gravity, so the three lines are flat and their levels give the angle of the wrist.
# Movement adds a rhythm on top. Keep the difference in mind: insertion will keep the rhythm and remove the levels.

# %%
study.save_figure(signal_plots.plot_activities(cohort), "activities")

# %% [markdown]
# ## From afar
#
# Each row below is one person's recordings, end to end. Capture-24, and the simulated cohort that imitates it, has
# one long recording a person, with unlabelled time between most bouts. selfBACK has a separate short recording for
# each activity, and no window may cross from one to the next.

# %%
study.save_figure(signal_plots.plot_timelines(cohort), "timelines")

# %% [markdown]
# ## Are the bouts long enough?
#
# The dotted lines are this run's context lengths. Where a line lies to the right of an activity's bouts, a window of
# that activity alone has to be *stitched* from several. Notebook 3 counts how often that happens.

# %%
study.save_figure(signal_plots.plot_bout_lengths(cohort, study.settings.contexts), "bout_lengths")

# %% [markdown]
# ## Who is in which split
#
# People, not windows, are split, in the paper's proportion of 100 to 25 to 26. Backgrounds and needles both come
# from one split, so a model is tested on wrists that it has never met.

# %%
{split: len(people) for split, people in cohort.splits.items()}

# %% [markdown]
# ## What we found

# %%
study.conclude("data", findings.data(cohort, study.settings.contexts))

# %% [markdown]
# **Try:** `make 01_data DATASET=selfback` downloads real recordings; compare their postures with the simulated ones.
