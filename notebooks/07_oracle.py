# %% [markdown]
# # 7. The oracle
#
# **When a model fails, is it the reading of the signal or the reasoning?** Given the true timeline as text, the same
# small language model answers most questions. So most of the reasoning is within its reach. That does not show that the
# encoder is at fault, as Flamingo may only have trained too little.
#
# The oracle is Flamingo with that timeline written before the question (appendix B.6). It is an upper bound, not a
# rival: no real system has it.
#
# *Running time on one core: about 5 minutes for `quick` and 15 for `laptop`. A second time takes seconds.*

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
benchmark = None  # a folder in the authors' layout, in place of generated samples

# %% tags=["draw"]
import pandas as pd

from tsh import plots, tables
from tsh.analysis.retrieval import task_means
from tsh.run import open_run
from tsh.tables import show

run = open_run(profile, dataset, data, contexts, settings, from_run, run, preset, model, benchmark)
run.show("07_oracle")

# %% [markdown]
# ## What it is told
#
# Here is a sample, and its timeline written out a segment a line. The timeline is the same whatever the question. Its
# times have milliseconds, because a short needle starts and ends within one second.

# %%
bench = run.bench
sample = tables.example(bench, "multi_hop", near=10)
sample.plot()

# %%
clock, lines = sample.scene.clock, []
for segment in sample.timeline:
    tag = " [inserted]" if segment.inserted else ""
    name = segment.activity or "unlabelled"
    lines.append(f"{clock.at(segment.start)} - {clock.at(segment.stop)}: {name}{tag}")

# %% [markdown]
# With a heading before them and the usual prompt after, those lines are the oracle's prompt, our Table 11.

# %%
from tsh.models.language.examples import compact_text, prompt_of

config = run.settings.oracle
prompt = prompt_of(sample, config)
assert "\n".join([*lines, sample.problem.prompt]) in prompt.text()

run.save(pd.DataFrame({"Prompt": [prompt.text()]}), "table11")
print(prompt.text())

# %% [markdown]
# The tag `[inserted]` points at the needles, which is part of the answer. So we also train `oracle-untagged`, which
# gets the same timeline without it.
#
# A pretrained backbone reads the prompt exactly as printed. The built-in language model of the CPU profiles reads the
# compact form below, in which each time is a place in the window. It is spared clock arithmetic, and its text looks
# much the same at every length. A level curve is therefore partly by construction.

# %%
text = compact_text(bench, {})
print(*(text.vocabulary[token] for token in text.encode(prompt).before))

# %% [markdown]
# ## The real run
#
# Both oracles train as Flamingo does. Since they answer from the timeline, the CPU profiles
# give them the smallest encoder that is still a Flamingo, and more long samples.

# %%
shape, channels = config.encoder, len(bench.cohort.channels)
steps = [f"Signal\nchannels: {channels}", f"Patches of {shape.patch} rows"]
steps += [f"Resampler, {shape.depth} deep\n{channels} × {shape.latents} latents"]
steps += ["Gated cross-attention"]
told = "True timeline\nand question"
run.save([steps, told, tables.backbone_name(config)], "oracle_architecture")

# %% tags=["draw"]
figure = plots.plot_diagram(*run.read("oracle_architecture"))
run.save(figure, "oracle_architecture", "this run's sizes")

# %%
from tsh.run.scores import joined

names = [name for name in run.settings.train if name.startswith("oracle")] or ["oracle"]
oracles = {name: run.fit(name, run.settings.model(name)) for name in names}
run.save({name: oracle.history for name, oracle in oracles.items()}, "oracle_learning")

scored = joined([run.score(name, oracle, control=False) for name, oracle in oracles.items()])
run.save(scored, "oracle")
run.save(run.baselines(), "baselines")
last = scored.predictions[scored.predictions.model == names[-1]]
answers = run.save(tables.some_answers(last, bench), "oracle_answers")

# %% [markdown]
# Unlike Flamingo they have all that they need, so the loss can fall almost to nothing.

# %% tags=["draw"]
rows = run.read("retrieval/oracle")
figure = plots.plot_learning(run.read("oracle_learning"))
run.save(figure, "oracle_learning", rows.model_size.fillna("").iloc[0])

# %% [markdown]
# An oracle has no shuffled control, since its answer does not come from the signal. It lies between `blind` and the
# `solver`, which reads the same timeline by rule.

# %% tags=["draw"]
shown = run.read("retrieval/baselines", "retrieval/oracle")
run.save(task_means(shown), "oracle_scores")
run.save(plots.plot_means(shown), "oracle_scores", tables.results_note(shown))

# %% tags=["draw"]
show(tables.table2(rows))

# %% [markdown]
# Its rationales show where a wrong answer went astray: in listing the bouts, or in choosing among them.

# %% tags=["draw"]
show(run.read("oracle_answers"))

# %% [markdown]
# ## What we found

# %% tags=["draw"]
run.conclude("oracle", tables.accuracies(rows))

# %% [markdown]
# ## Exercises
#
# 1. Change `"multi_hop", near=10` to `"anomaly_detection", near=10`. Could you answer from the untagged timeline?
# 2. Change `run.score(name, oracle, control=False)` to
#    `run.score(name, oracle, run.benchmark(contexts=[30]), control=False)`, a length that they never saw. Nothing is
#    trained. Why does the score hold up?
#
# The second empties the table of answers and replaces this run's saved results, until you undo it and run again.
#
# Next: [8. Classification](08_classification.ipynb), on the path *the paper reproduced*.
