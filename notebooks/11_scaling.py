# %% [markdown]
# # 11. Accuracy against length
#
# Does compression help classification and hurt retrieval, as the paper argues?
#
# This notebook gathers every model's scores into our Table 2 and Figure 2, takes them apart by compression, by the
# needle's place and by cost, and then goes through the paper's claims. It trains only the sweep over latents: any
# other model without a checkpoint is listed with the command that makes one.
#
# *Running time on two cores: up to 2 minutes for `quick` and 15 for `laptop`.*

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

import tsh
from tsh.analysis.published import errata
from tsh.report import findings, result_plots, scaling, scaling_plots, tables
from tsh.report.classification import classification_results, classify_all
from tsh.report.results import paper_results
from tsh.report.segmenting import segmenter_results
from tsh.report.study import open_study
from tsh.report.style import show, show_by_model

study = open_study(profile, dataset, data, contexts, settings, from_run, run, preset, model)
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
everything = pd.concat([*paper_results(study), *segmenter_results(study)], ignore_index=True)
study.save_table(everything, "retrieval")
results = everything[everything.preset == everything.preset[0]]  # notebook 9 shows the other preset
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
# of test participants or of the seed. Click a model's name to open its table.

# %%
show_by_model(study.save_table(tables.table2(results), "table02"), opened=["flamingo", "itformer", "oracle"])

# %% [markdown]
# The paper's own cells, each as ours (lenient) / published:

# %%
show(study.save_table(tables.published_by_task(results), "table02_published"))

# %% [markdown]
# The same numbers as pictures, in which a task that is out of line stands out:

# %%
study.save_figure(scaling_plots.plot_heat_maps(results), "heat_maps", tables.results_note(results))

# %% [markdown]
# ## Figure 2: both halves
#
# The paper's thesis is that Flamingo's line rises on the left and falls on the right.

# %%
done = classify_all(study)
figure = scaling_plots.plot_figure2(classification_results(study, done), results)
study.save_figure(figure, "figure02", tables.results_note(results))

# %% [markdown]
# ## Length, or compression?
#
# With a fixed number of latents, a longer context is always a more compressed one, so the paper cannot say which of
# the two matters. We can: hold the length still, and train a model for each number of latents.

# %%
compression = study.save_table(scaling.compression_results(study, results, done), "compression")
study.save_figure(scaling_plots.plot_compression(compression), "compression", tables.size_note(results))
show(compression[compression.varied == "latents"])

# %% [markdown]
# ## Where is the needle, and how long is it?
#
# Here we keep the samples that turn on one needle: localization, state query, antecedent, and the anomalies that are
# there. A model that favours the ends of its context would show a U on the left.

# %%
needles = study.save_table(scaling.needle_table(study, results), "needles")
study.save_figure(scaling_plots.plot_needles(needles), "needles", tables.results_note(results))
study.save_figure(scaling_plots.plot_needle_maps(needles), "needle_maps", tables.results_note(results))

# %% [markdown]
# ## What does length cost?
#
# We time each encoder alone, at the paper's layer sizes, on one random 100 Hz signal in single precision. *Plain*
# attention stores every score; *fused* attention does not. An exponent of 1 is linear growth, and 2 is quadratic.

# %%
cost, fits = scaling.cost_results(study)
study.save_table(cost, "cost")
study.save_figure(
    scaling_plots.plot_cost(cost),
    "cost",
    f"the paper's layer sizes; {cost.device[0]}; one pass each",
    data="random signal",
)
show(study.save_table(fits, "cost_fits"))

# %% [markdown]
# The last column is an extrapolation: the length at which training ITFormer on the paper's batch of 8 would fill a
# 96 GB card, beside its backbone's weights. Half precision would about double the room.
#
# ## The paper, claim by claim
#
# Each claim is a quantity and a range. It *holds* if our whole 95% interval lies in the range, and *does not hold* if
# none of it does. A verdict is about this run: a scaled-down model that differs from the paper's refutes nothing.

# %%
claims = study.save_table(scaling.claims(study, results, done), "claims")
show(study.save_table(tables.claims_text(claims), "claims_text"))

# %% [markdown]
# Some statements in the paper do not match its own tables:

# %%
show(study.save_table(errata(), "errata"))

# %% [markdown]
# ## What we found

# %%
study.conclude("claims", findings.claims(claims))

# %% [markdown]
# **Try:** `make 11_scaling FROM=quick CONTEXTS="5 30"` scores the same checkpoints at other lengths.
