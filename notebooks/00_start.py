# %% [markdown]
# # 0. Start here
#
# **Can a model find a short stretch of one activity in a long recording?** That is what TS-Haystack tests. In two
# minutes of reading we look at one such recording, ask a question about it, and score a small model beside its
# controls. Three paths through the other notebooks follow.
#
# *Running time on one core: about 20 seconds. Nothing is downloaded.*
#
# Every notebook opens with the parameters below, which choose the data and the size of a run. This one only checks
# them. Until its last example it uses **simulated data**, which is sines and noise, and far easier than human movement.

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

# %%
import numpy as np
import pandas as pd
from sklearn.neighbors import KNeighborsClassifier

import tsh
from tsh.run import open_run
from tsh.tables import show

run = open_run(profile, dataset, data, contexts, settings, from_run, run, preset, model)

# %% [markdown]
# ## A haystack
#
# A *cohort* is a set of people whose recordings are labelled with what they were doing. `tsh.generate` cuts a stretch
# from one recording, the *haystack*, and hides short pieces of other activities in it, the *needles*. Each *sample*
# is one such signal with a question and its answer.

# %%
cohort = tsh.load_cohort("simulated", participants=12, hours=0.5)
bench = tsh.generate(cohort, contexts=[100], sizes={"train": 100, "val": 20, "test": 100})
training, test = (bench.table[bench.table.split == split] for split in ("train", "test"))

sample = bench[test.query("task == 'existence' and answer == 'Yes.' and not stitched").id.iloc[0]]
sample.plot()

# %% [markdown]
# The three traces are the axes of an accelerometer on a wrist. The strip above them is the *timeline*, which says what
# happened when, and the grey bands mark the needles. A model sees neither: it gets the signal and the question.
#
# ## Ten kinds of question
#
# Each kind of question is called a *task*. Here is one of each, each about its own haystack.

# %%
show(test.groupby("task", sort=False).head(1)[["task", "question", "answer"]])

# %% [markdown]
# ## A model
#
# A model is any function that takes a list of *problems*, each a signal with its question, and returns a list of
# answers as text. Ours will answer only the first task: did this activity happen? It describes each second by how
# much each axis moves, and how roughly. The timelines of training samples teach it what each activity looks like.


# %%
def describe_each_second(signal, rate):
    seconds = signal.reshape(-1, int(rate), signal.shape[1])
    return np.log(np.hstack([seconds.std(axis=1), np.diff(seconds, axis=1).std(axis=1)]) + 1e-3)


descriptions, activities = [], []
for known in (bench[sample_id] for sample_id in training.query("task == 'existence'").id):
    described = describe_each_second(known.signal, known.rate)
    for segment in (segment for segment in known.timeline if segment.activity):
        inside = described[round(segment.start / known.rate) : round(segment.stop / known.rate)]
        descriptions += list(inside)
        activities += [segment.activity] * len(inside)
classifier = KNeighborsClassifier().fit(descriptions, activities)

# %% [markdown]
# To answer, it names every second, and says yes if enough of them have the name that the question mentions. We ask it
# about the haystack above.


# %%
def look_for_it(problems):
    answers = []
    for problem in problems:
        seen = classifier.predict(describe_each_second(problem.signal, problem.rate))
        seconds = sum(activity in problem.question for activity in seen)
        answers.append("Answer: Yes" if seconds >= 2 else "Answer: No")
    return answers


print(sample.question, *look_for_it([sample.problem]), sep="\n")

# %% [markdown]
# `tsh.ask` puts a question of your own to any model, about a sample or about an array of your own.

# %%
question = "Did the wearer go bicycling?"
reply = tsh.ask(look_for_it, sample.signal, question, rate=100, start="2024-05-20 09:00")
reply.plot()

# %% [markdown]
# ## Its score, beside its controls
#
# A score alone does not show that a model read the signal, so every score in this project stands beside controls.
# `chance` guesses. `blind` learns the likeliest answer to each question, and never sees a signal. The *shuffled*
# control is our own model, given another sample's signal. The test samples come from people who are not in training.

# %%
existence = tsh.generate(cohort, [100], ["existence"], bench.settings["sizes"])
models = {
    "ours": look_for_it,
    "ours, shuffled": tsh.shuffled(look_for_it, existence),
    "blind": tsh.blind(existence),
    "chance": tsh.chance(existence),
}
summaries = {name: tsh.summarize(tsh.evaluate(each, existence)) for name, each in models.items()}
scores = pd.concat(summaries, names=["model"]).reset_index("model").assign(data="SIMULATED")
shares = ["accuracy", "ci_low", "ci_high"]
show(scores[["model", "data", "n", *shares]], percent=shares)

# %% [markdown]
# The last two columns give each accuracy's 95% interval. What a model gains over its controls is what it has read from
# the signal. The other notebooks make this same comparison for language models, on all ten tasks, and on real
# recordings of up to a day.
#
# ## A language model that reads the signal
#
# The package comes with a small trained one, the [event reader](18_event_reader.ipynb). It learnt from real
# recordings, so we give it 100 seconds of those: a test sample that is cut from selfBACK (Sani, Massie, Wiratunga and
# Cooper, 2017). The top of its file says what truly happened.

# %%
path = run.root / "notebooks" / "selfback_excerpt.txt"
print(*(line for line in path.read_text().splitlines() if line.startswith("#")), sep="\n")

reader, signal = tsh.load_model("event-reader"), np.loadtxt(path) / 64
reply = tsh.ask(
    reader, signal, "When did the walk_fast bout occur?", rate=100, start="2024-05-20 09:00"
)
print("\nThe model:", reply.output)
reply.plot()

# %% [markdown]
# ## Three paths through the notebooks
#
# - **The paper reproduced** builds the benchmark and the paper's models, and ends with their results. It starts at
#   [1. The data](01_data.ipynb).
# - **Beyond the paper** audits the benchmark, and builds models that do find the needles. It starts at
#   [9. Segment, then reason](09_segmenter.ipynb).
# - **Bring your own** takes your model, a chat model, your signal or the authors' files. It starts at
#   [12. Your model](12_your_model.ipynb).
#
# [The guide](README.md) lists each path's notebooks, and [the glossary](../docs/reference.md#glossary) defines their
# terms.

# %% [markdown]
# ## Exercises
#
# 1. Change `seconds >= 2` to `seconds >= 8`. Needles here last 2 to 10 seconds. Which answer does the model now give
#    too often, and what happens to its lead over the controls?
# 2. Change `activity in problem.question` to `activity != seen[0]`, so that the model ignores the question and
#    notices any change of activity. Why is that no better than a guess?
#
# Next: [1. The data](01_data.ipynb), or the start of another path above.
