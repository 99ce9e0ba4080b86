# %% [markdown]
# # 7. The oracle
#
# When a model fails, is it the reading of the signal or the reasoning?
#
# The oracle is Flamingo with the true timeline written before the question (appendix B.6). If it does well, the
# questions are within the language model's reach, and the trouble lies in the encoder. It is an upper bound, not a
# rival: no real system has that timeline.
#
# *Running time on two cores: up to 8 minutes for `quick` and 15 for `laptop`.*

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
benchmark = None  # a folder in the authors' layout, in place of generated samples

# %%
import pandas as pd

from tsh.models.examples import prompt_of
from tsh.report import diagrams, findings, result_plots, signal_plots, tables
from tsh.report.checkpoints import train, trained_checkpoints
from tsh.report.results import describe_checkpoints, model_size, score_trained
from tsh.report.study import open_study
from tsh.report.style import show

study = open_study(profile, dataset, data, contexts, settings, from_run, run, preset, model, benchmark)
study

# %% [markdown]
# ## What it is told
#
# This is our Table 11. The timeline is the same whatever the question. Its times have milliseconds, because a short
# needle starts and ends within one second.

# %%
config = study.settings.oracle
prompt = prompt_of(signal_plots.example(study.bench, "multi_hop", near=10), config).text()
study.save_table(pd.DataFrame({"Prompt": [prompt]}), "table11")
print(prompt)

# %% [markdown]
# The tag `[inserted]` points at the needles, which is part of the answer. So we also train `oracle-untagged`, which
# gets the same timeline without it.
#
# The built-in language model of the CPU profiles reads a compact form of this prompt: a token a word, and each time as
# its place in the window, which the tokenizer turns back into a clock time. It is spared clock arithmetic, and its text
# looks much the same at every length. A pretrained backbone reads the prompt exactly as printed.

# %%
figure = diagrams.plot_architecture(config, max(study.settings.contexts), study.cohort.rate)
study.save_figure(figure, "oracle_architecture", "this run's sizes")

# %% [markdown]
# ## Training
#
# Both oracles train as Flamingo does, side by side on a CPU. Unlike Flamingo they have all that they need, so the loss
# can fall almost to nothing.

# %%
names = [name for name in study.settings.train if name.startswith("oracle")] or ["oracle"]
train(study, *names)
trained = trained_checkpoints(study, *names)
print(describe_checkpoints(trained))
study.save_figure(result_plots.plot_learning(trained), "oracle_learning", "".join({*map(model_size, trained.values())}))

# %% [markdown]
# ## Scores
#
# Percent correct on the test participants, with 95% intervals.

# %%
scored = [score_trained(study, name) for name in names]
results = pd.concat([one.results for one in scored], ignore_index=True)
show(tables.table2(results))

# %% [markdown]
# Its rationales show where a wrong answer went astray: in listing the bouts, or in choosing among them.

# %%
show(tables.examples_table(study.bench, scored[-1].predictions))

# %% [markdown]
# ## What we found

# %%
study.conclude("oracle", findings.accuracies(results))

# %% [markdown]
# **Try:** `make 07_oracle FROM=quick CONTEXTS=30` scores these checkpoints at a length that they never saw.
