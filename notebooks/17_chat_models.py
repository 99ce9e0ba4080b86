# %% [markdown]
# # 17. Chat models
#
# **How does a model that was never trained on signals take the test?** A chat model reads text and images, so we show
# it the signal as a table, as a plot, or through tools with which it can look closer. We then score one that is small
# enough for a laptop. Expect it to do no better than a model that never sees the signal.
#
# *Running time on one core: about 15 seconds for `quick`, which scores a script and downloads nothing; 3 minutes for
# `laptop`, which downloads a model of 270 MB.*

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
import json

import numpy as np
import pandas as pd

import tsh
from tsh import excerpts, plots, tables
from tsh.run import open_run
from tsh.tables import show

run = open_run(profile, dataset, data, contexts, settings, from_run, run, preset, model)
run.show("17_chat_models")

# %% [markdown]
# ## The view `text`
#
# Ten seconds at 100 Hz are 3,000 numbers, and a day is 26 million. So the signal is cut into as many equal stretches as
# fit a budget of characters, the option `tokens`. Each row has the mean of every channel, which tells its level, and
# one standard deviation, which tells how much it moves. We look at a training sample.

# %%
from tsh.models.chat import views

sample = tables.example(run.bench, "localization", near=100)
table = views.values(sample.problem, tokens=1000)
print(sample.question, table, sep="\n\n")

# %% [markdown]
# The first row, by hand:

# %%
rows = table.splitlines()[2:]
first = sample.signal[: len(sample.signal) // len(rows)].astype(float)
by_hand = [*first.mean(axis=0), np.linalg.norm(first.std(axis=0))]
assert np.allclose(by_hand, [float(word) for word in rows[0].split()[2:]], atol=0.006)

# %% [markdown]
# ## The view `plot`
#
# A model that takes images gets this one. Its axis shows clock times, because the answers are in clock times. Each
# column of pixels reaches from the lowest value in it to the highest, so a short burst stays visible at any length.

# %%
from base64 import b64decode

from IPython.display import Image

Image(b64decode(views.plot(sample.problem).partition(",")[2]), width=720)

# %% [markdown]
# ## The view `tools`
#
# Neither a table nor a plot can place a few seconds in a day. The view `events` leaves the looking to
# [a trained encoder](18_event_reader.ipynb). With tools, the model instead starts from the question alone,
# and asks for the `summary`, the `values` or a `plot` of any stretch. Each call has the same budget, so a shorter
# stretch comes back finer.
#
# To watch a search step by step, we put a script where the model would be. **It tests the plumbing, and its scores
# are not results.** It ignores the question. It finds the rows that move least like the first table's usual row, and
# asks again around them.

# %%
from inspect_ai.model import ModelAPI, ModelOutput, modelapi


def odd_stretch(tables_seen, margin):
    """The clock times around the oddest run of rows in the latest table."""
    parsed = [[line.split() for line in text.splitlines()[2:]] for text in tables_seen]
    overall, latest = (np.log([float(row[-1]) + 0.01 for row in parsed[i]]) for i in (0, -1))
    oddness = np.abs(latest - np.median(overall))
    usual = np.flatnonzero(oddness < oddness.max() / 2)
    start = max(usual[usual < oddness.argmax()], default=-1) + 1 - margin
    stop = min(usual[usual > oddness.argmax()], default=len(latest)) + margin
    return [" ".join(parsed[-1][i][:2]) for i in np.clip([start, stop], 0, len(latest) - 1)]


@modelapi(name="script")
class Searcher(ModelAPI):
    async def generate(self, input, tools, tool_choice, config):
        seen = [message.text for message in input if message.role == "tool" and not message.error]
        if tool_choice != "none":
            start, stop = odd_stretch(seen, margin=2) if seen else ("", "")
            return ModelOutput.for_tool_call("script", "values", {"start": start, "stop": stop})
        answer = "from {} to {}".format(*odd_stretch(seen, margin=0)) if seen else "No"
        return ModelOutput.from_content("script", f"Answer: {answer}")


# %% [markdown]
# `tsh.chat_model` makes any of [Inspect](https://inspect.aisi.org.uk)'s models into one of ours: a function from
# problems to strings. Its `records` keep each exchange. Replies are cached unless we say otherwise, which would hide
# an edit to the script.

# %%
searcher = tsh.chat_model("script/searcher", view="tools", calls=3, tokens=1200, cache=False)
(reply,) = searcher([sample.problem])

looked = []
for turn in json.loads(searcher.records.transcript[0]):
    for call in turn["calls"]:
        part = views.stretch(sample.problem, **call["arguments"])
        offset = round((part.start - sample.start).total_seconds() * sample.rate)
        looked.append(excerpts.trace(part.signal, sample.rate, offset, part))
        print("asks for", call["tool"], call["arguments"])
    if turn["role"] == "tool":
        print("    gets", turn["text"].splitlines()[0])
print(reply, "\nGold:  ", sample.answer)
run.save({"sample": excerpts.excerpt(sample), "looked": looked}, "excerpts/chat_search")

# %% [markdown]
# Below are the stretches that it asked for. The needles and the gold answer are marked for us only: no view or tool
# has them. The script finds what moves most oddly, which need not be the needle that was asked about.

# %% tags=["draw"]
search = run.read("excerpts/chat_search")
figure, panels = plots.new_figure(len(search["looked"]), height=4.2, squeeze=False)
for number, (panel, traced) in enumerate(zip(panels[:, 0], search["looked"], strict=True), 1):
    excerpts.draw_excerpt(panel, search["sample"] | {"signal": traced})
    panel.set(xlim=(traced["start"], traced["stop"]), title=f"Call {number}")
for panel in panels[:-1, 0]:
    panel.set_xlabel("")
handles, labels = panels[0, 0].get_legend_handles_labels()
marks = dict(zip(labels, handles, strict=True))
figure.legend(marks.values(), marks, loc="outside right upper")
run.save(search, "chat_search")
run.save(figure, "chat_search", "a script's search, not a model's")

# %% [markdown]
# ## A real model
#
# SmolLM2-135M-Instruct reads only text, and is far smaller than the models that people chat with.
# Asked to reason step by step, as the paper's prompt does, it rambles until it is cut off, so we ask for one
# sentence. Its table is short too, to save time. We chose both on a few simulated validation samples.
#
# To use a hosted model instead, uncomment the cell's last line. That needs the provider's key in the environment, and
# sends 64 paid requests.

# %%
from transformers.utils.logging import disable_progress_bar

disable_progress_bar()  # also the Hub's: a saved notebook would show them stuck at the start
chat = tsh.chat_model(
    "hf/HuggingFaceTB/SmolLM2-135M-Instruct",
    tokens=500,
    instructions="Answer the question in one short sentence, and then stop.",
    max_tokens=48,
    do_sample=False,
    dtype="float32",
)
if run.profile in ("smoke", "quick"):  # these download nothing
    chat = searcher
# chat = tsh.chat_model("openai/gpt-4.1-mini", view="plot")

# %% [markdown]
# It gets four tasks, one for each simple kind of answer, and then each question again with another sample's signal. So
# few samples stay out of Table 2; [`models:` in a settings file](../docs/bring-your-own.md#a-chat-model) puts a chat
# model there.

# %%
from tsh.run.scores import joined

few = run.benchmark(
    contexts=[min(run.settings.contexts, key=lambda seconds: abs(seconds - 10))],
    tasks=["existence", "counting", "state_query", "localization"],
    sizes=run.settings.sizes | {"test": min(8, run.settings.sizes["test"])},
)
scored = run.score("chat", chat, few, size=f"{chat.name}, view {chat.view.kind}")
run.save(scored.predictions, "predictions/chat")
run.save(joined([scored, run.baselines(few, ["chance", "blind"])]).rows, "chat_models")
show(tables.some_answers(scored.predictions.query("model == 'chat'"), few, each=3))

# %% [markdown]
# A reply can be wrong in three ways: it is not finished, it holds no answer that the scorer can read, or its answer
# is not the gold one. All three stay in the denominator.

# %% tags=["draw"]
predictions = run.read("predictions/chat")
counted = ["parsed", "correct", "tool_calls", "input_tokens", "output_tokens"]
fates = predictions.assign(replies=1).groupby(["model", "stop"])[["replies", *counted]].sum()
show(fates.reset_index())

# %% tags=["draw"]
rows = run.read("chat_models").query("status == 'ok'")
size, tasks = rows.model_size.iloc[0], pd.Index(rows.task.unique())
scripted = size.startswith("script/")
figure, panel = plots.new_figure(height=2.2)
for place, (name, own) in enumerate(rows.groupby("model", sort=False)):
    line = plots.model_line(name) | {"linestyle": "", "label": name}
    line["marker"] = line["marker"] or "_"
    across = tasks.get_indexer(own.task) + 0.12 * (place - 1.5)
    plots.errorbar(panel, across, own.accuracy, own.ci_low, own.ci_high, **line)
panel.set_xticks(range(len(tasks)), map(tables.task_name, tasks))
panel.set(ylabel="accuracy (%)", ylim=(-4, 103), title=size)
figure.legend(loc="outside right center", title="95% intervals")
note = f"{tables.length_name(rows.context_seconds.iloc[0])}; {tables.results_note(rows)}"
run.save(figure, "chat_models", f"a test of the plumbing; {note}" if scripted else note)

# %% [markdown]
# ## What we found

# %% tags=["draw"]
own, control = (predictions[predictions.model == name] for name in ("chat", "chat-shuffled"))
shares = {name: tables.pooled(cells) for name, cells in rows.groupby("model")}
pairs = own.merge(control, on="id")
run.conclude(
    "chat_models",
    ("This is a test of the plumbing, and not a result. " if scripted else "")
    + f"In {len(tasks)} tasks at {tables.length_name(rows.context_seconds.iloc[0])}, "
    f"{size}, is right on {shares['chat']}; with shuffled signals on "
    f"{shares.get('chat-shuffled', 'no samples')}; and blind on {shares.get('blind', 'none')}. "
    f"The scorer could read an answer in {own.parsed.sum()} of its {len(own)} replies, and "
    f"{(own.stop != 'finished').sum()} were not finished. Another sample's signal left "
    f"{(pairs.output_x == pairs.output_y).sum()} of the replies the same, word for word, and "
    f"changed {(pairs.correct_x != pairs.correct_y).sum()} from right to wrong or back.",
)

# %% [markdown]
# ## Exercises
#
# 1. Change `tokens=1000` to `tokens=4000`. How many rows does the shortest needle now fill? What budget would a
#    needle of five seconds need in a day?
# 2. Change `calls=3` to `calls=1`. The script now answers from its first table. How far off are its times?
#
# Next: [16. Your signal, and natural events](16_your_signal.ipynb), on the path *bring your own*.
