# %% [markdown]
# # 2. Hiding a needle
#
# How is one activity put inside another, and can the join be seen?
#
# A needle pasted in as it is would give itself away by a jump at each end. The paper removes the jump in two steps
# (appendix B.2), and then checks with a classifier that nothing is left to detect (appendix B.3). We do both.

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
from tsh.analysis.insertion import validate_insertion
from tsh.report import result_plots, signal_plots
from tsh.report.study import open_study
from tsh.report.style import show

study = open_study(profile, dataset, data, contexts, settings, from_run, run)
study

# %% [markdown]
# ## Two steps
#
# First the needle is moved, axis by axis, so that its mean equals the mean of the 500 samples around the place where
# it starts. That is the paper's equation 1: `needle - mean(needle) + mean(target)`. Then it fades in and out along
# half a cosine, over a quarter of its length or 50 samples, whichever is less.
#
# To make that easy to see, we ask for a needle much longer than the benchmark's, from the opposite regime.

# %%
easy = {"duration": [0.25, 0.3], "distractors": 0, "position": "middle"}
demo = tsh.generate(study.cohort, [5], ["anomaly_detection"], {"train": 20}, study.settings.seed, difficulty=easy)
sample = max((s for s in demo if s.answer != "No."), key=lambda s: "sedentary" in s.answer)
print(sample.answer)
study.save_figure(signal_plots.plot_insertion(sample), "insertion_steps")

# %% [markdown]
# Notice what step 2 costs. The levels of the three axes were the needle's posture, and they are gone: a sitting
# needle and a standing one now differ only in how they tremble.
#
# Some sensors write only multiples of a fixed step. A shifted needle would fall between those steps and be found by
# that alone, so we round the result back to the grid.

# %%
print(f"This cohort's grid: {f'1/{1 / study.cohort.grid:g} g' if study.cohort.grid else 'none'}")

# %% [markdown]
# ## Can a classifier see the join?
#
# Half of the windows are left alone. The other half get a needle of the *same* activity from another person, 2 to 8%
# of the window long, so that only the insertion differs. XGBoost (100 trees of depth 6) reads the flattened samples.
# It is trained on the training participants and scored on the test participants. An AUC of 0.5 is a coin toss.

# %%
insertion = study.settings.insertion
results, scores = validate_insertion(
    study.cohort, insertion.contexts, insertion.train, insertion.test, study.settings.seed
)
study.save_outputs(scores, "insertion")
show(study.save_table(results, "insertion"))

# %%
study.save_figure(result_plots.plot_auc(results), "insertion_auc", f"{insertion.test} test windows a length")
for row in results[results.status == "ok"].itertuples():
    verdict = "includes" if row.ci_low <= 0.5 <= row.ci_high else "does not include"
    print(f"At {row.context_seconds:g} s the AUC is {row.auc:.3f}, and its interval {verdict} chance.")

# %% [markdown]
# An AUC near chance shows that *this* detector fails, and no more. Each of its features is one sample at one position,
# so what it learns of a join at one place is no use at another.
#
# **Try:** more windows, with `insertion: {train: 20000}` in a settings file.
