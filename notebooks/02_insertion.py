# %% [markdown]
# # 2. Hiding a needle
#
# How is one activity put inside another, and can the join be seen?
#
# A needle pasted in as it is would give itself away by a jump at each end. The paper removes the jump in two steps
# (appendix B.2), and then checks with a classifier that nothing is left to detect (appendix B.3). We do both, then
# try harder detectors, and build an insertion that they cannot find.
#
# *Running time on two cores: up to 6 minutes.*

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
from tsh.report import auditing, finding_plots, findings, signal_plots
from tsh.report.study import open_study
from tsh.report.style import show

study = open_study(profile, dataset, data, contexts, settings, from_run, run, preset, model)
study

# %% [markdown]
# ## Two steps
#
# First the needle is moved, axis by axis, so that its mean equals the mean of the 500 samples around the place where
# it starts. That is the paper's equation 1: `needle - mean(needle) + mean(target)`. Then it fades in and out along
# half a cosine, over a quarter of its length or 50 samples, whichever is less.
#
# To make that easy to see, we ask for a needle much longer than the benchmark's, and take one that is lively for its
# background.

# %%
easy = {"duration": [0.25, 0.3], "bouts": 1, "position": "middle"}
demo = tsh.generate(study.cohort, [5], ["counting"], {"train": 20}, study.settings.seed, difficulty=easy)
sample = max(demo, key=lambda s: s.signal.std(axis=0).sum() - 2 * s.signal[: round(s.rate)].std(axis=0).sum())
study.save_figure(signal_plots.plot_insertion(sample), "insertion_steps", f"a needle of {sample.query['activity']}")

# %% [markdown]
# Notice what step 2 costs. The levels of the three axes were the needle's posture, and they are gone: a sitting
# needle and a standing one now differ only in how they tremble.
#
# Some sensors write only multiples of a fixed step. A shifted needle would fall between those steps and be found by
# that alone, so we round the result back to the grid.

# %%
print(f"This cohort's grid: {f'1/{1 / study.cohort.grid:g} g' if study.cohort.grid else 'none'}")

# %% [markdown]
# ## A seamless insertion
#
# Those two steps leave marks. The mean of 500 samples is not the level at the join, so the ramps must climb to it; and
# a blend of two signals is smoother than either. Our `seamless` method, which the hardened preset uses, changes two
# things:
#
# 1. It draws up to 32 crops, and takes the one whose own surroundings move most like the background's.
# 2. It averages nothing. It adds an offset that makes each end meet the background, and fades that offset out.
#
# ## Can a classifier see the join?
#
# Half of the windows are left alone. The other half get a needle of the *same* activity from another person, 2 to 8%
# of the window long, so that only the insertion differs. Each detector is trained anew for each method and length, on
# the training participants, and is scored on the test participants. An AUC of 0.5 is a coin toss.
#
# | Detector | What it reads |
# |---|---|
# | flattened | the paper's: XGBoost (100 trees of depth 6) on the raw samples, for up to 3 s and 500 test windows |
# | grid | the share of values off the sensor's grid, if there is one |
# | energy | XGBoost on how far the loudest and stillest stretches stand out, wherever they lie |
# | convolutional | a small network, taught which samples lie in a needle |
#
# A detector that finds nothing may just be broken, so there are two *controls* that it must find: a needle `pasted` in
# as it is, and the paper's insertion left `unrounded`.

# %%
results = auditing.insertion_results(study)
note = f"{study.settings.insertion.train:,} training windows a point"
study.save_figure(finding_plots.plot_auc(results), "insertion_auc", note)
show(study.save_table(results, "insertion"))

# %% [markdown]
# Each feature of the paper's detector is one sample at one position, so what it learns of a join at one place is no
# use at another. An AUC near chance shows that *a* detector fails, and no more; that holds for ours too.
#
# ## Is the needle still itself?
#
# An insertion could hide a needle by erasing it. So we put needles into backgrounds of *another* activity, as the
# benchmark does, cut them out again at their true ends, and train trees to name them. `recorded` needles were never
# inserted, and keep their posture.

# %%
naming = study.save_table(auditing.naming_results(study), "naming")
show(study.save_table(auditing.naming_table(naming), "naming_text"))

# %% [markdown]
# ## What we found

# %%
study.conclude("insertion", findings.insertion(results, naming))

# %% [markdown]
# **Try:** more windows, with `insertion: {train: 20000}` in a settings file.
