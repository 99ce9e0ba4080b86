# %% [markdown]
# # 4. Rationales
#
# What does a model learn to say before it answers?
#
# The models are trained to reason first and to end with `Answer:`. The paper has a large language model write that
# reasoning (appendix B.2). We can do the same, or write it from the timeline at no cost.
#
# *Running time on two cores: under a minute with template rationales.*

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
from tsh.models.endpoint import describe, endpoint_rationales
from tsh.report.checkpoints import rationale_ids
from tsh.report.study import open_study
from tsh.report.style import show

study = open_study(profile, dataset, data, contexts, settings, from_run, run, preset, model)
study

# %% [markdown]
# ## From the timeline
#
# With `rationales: template`, each task spells out the steps of its solver. Most begin alike, by listing the bouts of
# an activity. A small model therefore practises that one skill in nearly every sample.

# %%
bench = study.bench
firsts = [bench[sample_id] for sample_id in bench.table.groupby("task").head(1).id]
show(pd.DataFrame([(s.task, s.question, s.rationale) for s in firsts], columns=["task", "question", "rationale"]))

# %% [markdown]
# A rationale that ended in the wrong answer would teach the model to be wrong. So we put some from every cell through
# the scorer that will judge the models.

# %%
checked = [bench[sample_id] for sample_id in bench.table.groupby(["task", "context_seconds"]).head(20).id]
right = sum(tsh.score(s.task, s.answer, s.rationale, bench.cohort.activities).correct for s in checked)
assert right == len(checked)

# %% [markdown]
# ## From an endpoint
#
# With `rationales: endpoint`, the default of the `full` profile, each training and validation sample goes to an
# OpenAI-compatible server: a plot of the three axes with the needles shaded, and the text below. The key is read from
# `OPENAI_API_KEY` and is written nowhere.

# %%
print(describe(firsts[0]))

# %% [markdown]
# Replies are cached one by one, so a stopped run goes on where it was. A reply whose final answer is not the gold one
# is rejected and asked for again, a few times at most. A sample that never gets a good one is trained on its bare
# answer.

# %%
if study.settings.rationales == "endpoint" and not study.from_run:
    needed = rationale_ids(bench, [study.settings.model(name) for name in study.settings.train])
    written = endpoint_rationales(bench, needed, study.settings.endpoint)
    accepted = [text for text in written.values() if text]
    print(f"{len(accepted):,} of {len(written):,} samples have an accepted rationale.", *accepted[:1], sep="\n\n")
else:
    print("This run sends no requests.")

# %% [markdown]
# ## What we found

# %%
words = pd.Series([len(sample.rationale.split()) for sample in checked])
study.conclude(
    "rationales",
    f"{right:,} of {len(checked):,} rationales from the timeline end in the gold answer. They have {words.min()} to "
    f"{words.max()} words, where the authors ask their endpoint for 100 to 150.",
)

# %% [markdown]
# **Try:** a local server, with `rationales: endpoint` and `endpoint: {base_url: ..., model: ..., image: false}`.
