# %% [markdown]
# # 1. The data
#
# **What do the recordings look like, and how much of each activity is there to hide?** A short window fits inside
# one stretch of an activity, and a long one may outlast them all. The box below has this run's figures.
#
# *Running time on one core: under a minute. The first load of real recordings also downloads and caches them.*
#
# Every notebook has the parameters below, which mirror the variables of `make`. The box under them says which run
# made the outputs that you see. The [guide to the notebooks](README.md) explains both.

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

# %% tags=["draw"]
import numpy as np
import pandas as pd
import seaborn as sns

from tsh import excerpts, plots
from tsh.run import open_run
from tsh.tables import length_name, listed, show

run = open_run(profile, dataset, data, contexts, settings, from_run, run, preset, model)
run.show("01_data")

# %% [markdown]
# ## A cohort
#
# TS-Haystack is cut from recordings in which someone has marked what was happening (the paper's section 3). We call a
# set of them a *cohort*. Its signal is one long array, with a row for each moment and a column for each channel. The
# paper's sensor is an accelerometer with three channels, and any other will do. This run's is named below.

# %%
from tsh.data.report import describe_report

cohort = run.cohort
hours = len(cohort.signal) / cohort.rate / 3600
print(f"{len(cohort.participants)} people, {hours:.1f} h at {cohort.rate:g} Hz")
print(f"{cohort.sensor}: {', '.join(cohort.channels)} {cohort.units and 'in ' + cohort.units}")
if cohort.report:  # what the loader had to drop or mend
    print(describe_report(cohort))

# %% [markdown]
# ## Bouts, by hand
#
# A *bout* is a stretch of one activity. It ends where the label changes, where the label is missing, and where the
# clock jumps. Here is that rule on a toy recording, with a row every second. Its last two rows come after a pause.

# %%
toy = pd.DataFrame({"second": [0, 1, 2, 3, 4, 5, 6, 7, 60, 61]})
toy["activity"] = ["sit", "sit", "sit", None, "walk", "walk", "sit", "sit", "sit", "sit"]

starts = (toy.activity != toy.activity.shift()) | (toy.second.diff() > 1)
by_hand = toy.dropna().groupby(starts.cumsum()).activity.agg(activity="first", seconds="size")
show(by_hand)

# %% [markdown]
# The library does the same when it reads files. We write the toy out as a CSV file, load it as a cohort of its own,
# and compare. [Your own data](../docs/bring-your-own.md#recordings) goes in the same way.

# %%
from tempfile import TemporaryDirectory

import tsh

with TemporaryDirectory() as folder:
    times = pd.to_datetime(toy.second, unit="s", origin="2024-01-01")
    toy.assign(time=times, x=0.0, y=0.0, z=1.0).drop(columns="second").to_csv(
        f"{folder}/ada.csv", index=False
    )
    loaded = tsh.load_cohort("csv", folder).bouts
assert list(loaded.activity) == list(by_hand.activity)
assert list(loaded.seconds) == list(by_hand.seconds)

# %% [markdown]
# `cohort.bouts` is that table for the real cohort, and needles are cropped from it. Each activity belongs to a
# *regime*, sedentary or active. The two anomaly tasks ask for a bout from the wrong one.

# %%
regime_of = {name: regime for regime, names in cohort.regimes.items() for name in names}
bouts = cohort.bouts.groupby("activity")
summary = pd.DataFrame(
    {
        "People": bouts.participant.nunique(),
        "Bouts": bouts.size(),
        "Hours": bouts.seconds.sum() / 3600,
        "Median bout (s)": bouts.seconds.median(),
    }
).round(1)
summary.insert(0, "Regime", summary.index.map(regime_of))
show(run.save(summary.rename_axis("Activity").reset_index(), "cohort"))

# %% [markdown]
# ## Up close
#
# We take a few seconds from the middle of each activity's median bout. Every notebook saves what it will plot, and
# then draws from the saved file. A figure can therefore be drawn again without the data.

# %%
shown_seconds = 5
examples = {}
for activity, own in cohort.bouts.sort_values("seconds").groupby("activity"):
    bout = own.iloc[len(own) // 2]
    first = bout.row + max(0, round((bout.seconds - shown_seconds) / 2 * cohort.rate))
    rows = max(1, round(min(shown_seconds, bout.seconds) * cohort.rate))
    examples[activity] = excerpts.trace(cohort.signal[first : first + rows], cohort.rate, of=cohort)
run.save(examples, "excerpts/activities")

# %% tags=["draw"]
examples = run.read("excerpts/activities")
lines = -(-len(examples) // 3)
figure, panels = plots.new_figure(lines, 3, 1.15 * lines + 0.3, sharey=True, squeeze=False)
for panel, (activity, traced) in zip(panels.flat, examples.items(), strict=False):
    excerpts.draw_trace(panel, traced)
    panel.set_title(activity)
for panel in panels.flat[len(examples) :]:
    panel.remove()
figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside right upper")
figure.supxlabel("seconds")
run.save(examples, "activities")
run.save(figure, "activities")

# %% [markdown]
# Each line has a level, and may have a rhythm on top. If the sensor is an accelerometer, the levels are gravity and
# give the posture. Keep the difference in mind: insertion will keep the rhythm and remove the levels.
#
# ## From afar
#
# Each row below is one person's recordings, end to end. Capture-24, and the simulated cohort that imitates it, has
# one long recording a person, with unlabelled time between most bouts. selfBACK has a separate short recording for
# each activity, and no window may cross from one to the next.

# %%
first_people = cohort.bouts[cohort.bouts.participant.isin(cohort.participants[:12])]
offsets = first_people.row - first_people.groupby("participant").row.transform("min")
timelines = first_people.assign(minute=offsets / cohort.rate / 60)
run.save(timelines[["participant", "activity", "minute", "seconds"]], "timelines")

quartiles = bouts.seconds.quantile([0, 0.25, 0.5, 0.75, 1]).reset_index("activity")
run.save(quartiles, "bout_lengths")
facts = {"people": len(cohort.participants), "activities": cohort.activities}
facts["sensor"] = cohort.sensor
facts["test_bouts"] = int(cohort.bouts.participant.isin(cohort.splits["test"]).sum())
run.save(facts | cohort.bouts.seconds.agg(["sum", "median", "max"]).to_dict(), "data")

# %% tags=["draw"]
timelines, facts = run.read("timelines"), run.read("data")
colours = timelines.activity.map(excerpts.activity_colours(facts["activities"]))
figure, panel = plots.new_figure(height=0.9 + 0.15 * timelines.participant.nunique())
minutes = timelines.seconds / 60
panel.barh(timelines.participant, minutes, left=timelines.minute, color=colours, linewidth=0)
panel.invert_yaxis()
panel.set(xlabel="minutes of recording (unlabelled time is blank)", ylabel="participant")
excerpts.activity_legend(figure, facts["activities"], set(timelines.activity))
run.save(figure, "timelines")

# %% [markdown]
# ## Are the bouts long enough?
#
# The dotted lines are this run's context lengths. Where a line lies to the right of an activity's bouts, a window of
# that activity alone has to be *stitched* from several. Notebook 3 counts how often that happens.

# %% tags=["draw"]
figure, panel = plots.new_figure(height=0.8 + 0.17 * len(facts["activities"]))
sns.boxplot(
    run.read("bout_lengths"), x="seconds", y="activity", whis=(0, 100), color="0.8", ax=panel
)
panel.set(xscale="log", xlabel="length of a bout (s): least, quartiles, greatest", ylabel="")
panel.xaxis.set_major_formatter("{x:g}")
for seconds in run.settings.contexts:
    panel.axvline(seconds, color="0.5", linestyle=":")
    above = panel.get_xaxis_transform()
    panel.text(seconds, 1.01, length_name(seconds), ha="center", transform=above)
run.save(figure, "bout_lengths")

# %% [markdown]
# ## Who is in which split
#
# People, not windows, are split, in the paper's proportion of 100 to 25 to 26. Backgrounds and needles both come from
# one split, so a model is tested on people whom it has never met.

# %%
everyone = np.concatenate(list(cohort.splits.values()))
assert len(set(everyone)) == len(everyone)
{split: len(people) for split, people in cohort.splits.items()}

# %% [markdown]
# ## What we found

# %% tags=["draw"]
beyond = listed(length_name(s) for s in run.settings.contexts if s > facts["max"])
run.conclude(
    "data",
    f"{facts['people']} people give {facts['sum'] / 3600:.1f} labelled hours of "
    f"{len(examples)} activities. The median bout lasts {facts['median']:,.0f} s, and the "
    f"longest {facts['max']:,.0f} s. "
    + (f"No bout fills a context of {beyond}." if beyond else "Some bout fills every context."),
)

# %% [markdown]
# ## Exercises
#
# 1. Change `shown_seconds = 5` to `shown_seconds = 0.2`, which is about as long as a needle of a 2.56 s window. Which
#    activities could you still tell apart?
# 2. In the toy recording, change `6, 7, 60, 61]` to `6, 7, 8, 9]`. The pause is gone: which two bouts become one?
#
# Next: [2. Hiding a needle](02_insertion.ipynb), on the path *the paper reproduced*.
