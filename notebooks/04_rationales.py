# %% [markdown]
# # 4. Rationales
#
# **What does a model learn to say before it answers?** A *rationale*: the steps that lead from the recording to the
# answer. The paper has a large language model write them (appendix B.2). We can do the same, or write them from the
# timeline at no cost, which gives shorter ones that are always right.
#
# *Running time on one core: under a minute with template rationales. From an endpoint, `full` takes hours;
# `make plan` counts its requests.*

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
import pandas as pd
import seaborn as sns

import tsh
from tsh import plots
from tsh.run import open_run
from tsh.tables import show, task_name

run = open_run(profile, dataset, data, contexts, settings, from_run, run, preset, model)
run.show("04_rationales")

# %% [markdown]
# ## One rationale, by hand
#
# To count the bouts of an activity, look for them, list them, and say how many there were.

# %%
sample = tsh.generate(run.cohort, [10], ["counting"], {"train": 1}, difficulty={"bouts": 3})[0]
sample.plot()

# %%
activity, clock = sample.query["activity"], sample.scene.clock
bouts = [(s.start, s.stop) for s in sample.timeline if s.activity == activity]

steps = [f"Look for {activity}: {len(bouts)} found."]
steps += [f"#{number} {clock.span(*bout)}." for number, bout in enumerate(bouts, 1)]
by_hand = " ".join([*steps, f"Answer: {len(bouts)}."])

assert by_hand == sample.rationale
print(*steps, sep="\n")

# %% [markdown]
# ## Those of every task
#
# With `rationales: template`, each task spells out the steps of its solver. Most begin with that same listing, so a
# small model practises one skill in nearly every sample.

# %%
bench = run.bench
firsts = [bench[sample_id] for sample_id in bench.table.groupby("task").head(1).id]
lines = [(task_name(s.task), s.question, s.rationale) for s in firsts]
show(pd.DataFrame(lines, columns=["task", "question", "rationale"]))

# %% [markdown]
# A rationale that ended in the wrong answer would teach the model to be wrong. So we put some from every cell through
# the scorer that will judge the models, and count their words.

# %%
lines = []
for sample_id in bench.table.groupby(["task", "context_seconds"]).head(20).id:
    one = bench[sample_id]
    score = tsh.score(one.definition, one.answer, one.rationale, bench.cohort.activities)
    lines.append((one.task, len(one.rationale.split()), score.correct))
checked = run.save(pd.DataFrame(lines, columns=["task", "words", "correct"]), "rationales")
assert checked.correct.all()

# %% tags=["draw"]
checked = run.read("rationales")
figure, panel = plots.new_figure(height=2.8)
panel.axvspan(100, 150, color="0.92", label="asked of the authors' endpoint")
sns.boxplot(
    checked,
    x="words",
    y=checked.task.map(task_name),
    whis=(0, 100),
    color="0.7",
    legend=False,
    ax=panel,
)
panel.set(xlabel="words in a template rationale: least, quartiles, greatest", ylabel="")
plots.legend_below(figure)
run.save(checked, "rationale_lengths")
run.save(figure, "rationale_lengths", f"{len(checked):,} samples")

# %% [markdown]
# ## From an endpoint
#
# With `rationales: endpoint`, the default of the `full` profile, each training and validation sample goes to an
# OpenAI-compatible server: a plot of the signal with the needles shaded, and the text below. The key is read from
# `OPENAI_API_KEY` and is written nowhere.

# %%
from tsh.models.chat.rationales import describe

print(describe(sample))

# %% [markdown]
# Replies are cached one by one, so a stopped run goes on where it was. A reply whose final answer is not the gold one
# is rejected and asked for again, a few times at most. A sample that never gets a good one is trained on its bare
# answer.

# %%
written = {}
for name in [] if run.from_run else run.settings.train:
    written |= run.rationales(run.settings.model(name), bench)
accepted = [text for text in written.values() if not text.startswith("Answer:")]
if written:
    print(f"{len(accepted):,} of {len(written):,} were accepted.", *accepted[:1], sep="\n\n")
else:
    print("This run sends no requests.")

# %% [markdown]
# ## What we found

# %% tags=["draw"]
run.conclude(
    "rationales",
    f"{checked.correct.sum():,} of {len(checked):,} rationales from the timeline end in the gold "
    f"answer. They have {checked.words.min()} to {checked.words.max()} words, where the authors "
    "ask their endpoint for 100 to 150.",
)

# %% [markdown]
# ## Exercises
#
# 1. Change `difficulty={"bouts": 3}` to `difficulty={"bouts": 3, "distractors": 2}`. Does the rationale mention the
#    needles that the question does not name?
# 2. Change `print(describe(sample))` to `print(describe(bench[-1]))`. What is the
#    endpoint told that the model under training will never see?
#
# Next: [5. Flamingo](05_flamingo.ipynb), on the path *the paper reproduced*.
