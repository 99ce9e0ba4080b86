# %% [markdown]
# # 18. The event reader
#
# **Can a language model find three seconds in a day?** The paper's models spend their tokens on time, so a longer
# window leaves less for each second. The *event reader* spends them on events. An encoder scans the window and
# proposes a few dozen candidates, and the language model reads the likeliest, however long the window was. The box
# below has this run's answer.
#
# *Running time on one core: three minutes for `quick`, and about 50 for each seed of `laptop`.*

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
from IPython.display import display

import tsh
from tsh import excerpts, plots, tables
from tsh.run import open_run
from tsh.run.day import day_models, day_scores, day_tests, like_day_1
from tsh.run.scores import joined
from tsh.tables import length_name, percent, show, task_name, wide

run = open_run(profile, dataset, data, contexts, settings, from_run, run, preset, model)
study = run.settings.day
run.show("18_event_reader")

# %% [markdown]
# ## Training
#
# It has three parts, which learn in turn, each from the timelines of training samples:
#
# 1. The **encoder** is the [scanner's](15_length.ipynb) network. It proposes *candidates*: spans that may be needles.
# 2. The **judge** sees the candidates side by side, with the question's words, and says which are real, and what they
#    are. The likeliest become *events*.
# 3. The **language model** reads two tokens for each event, and the question, and writes a reply.
#
# Its training windows last up to 30 tiles, which on `laptop` is 50 minutes. Some are crowded with needles, so that it
# learns to count as many as it has room for. It never meets a day, or the wordings that [`day-1`](19_test_sets.ipynb)
# holds out. It does learn paraphrases, some of which differ from those by one word, so its score says little about
# new words.

# %%
trained = {seed: day_models(run, seed) for seed in run.study_seeds}
trained = {seed: own for seed, own in trained.items() if "event-reader" in own}
if not trained:
    raise tsh.InputError("This run has no event reader. Leave out FROM, and set `segment`.")
reader = next(iter(trained.values()))["event-reader"]
costs = [
    {
        "seed": seed,
        "encoder": own["scanner"].history[-1]["train_runtime"] / 60,
        "finding candidates": own["event-reader"].record["scanning_seconds"] / 60,
        "judge and language model": own["event-reader"].history[-1]["train_runtime"] / 60,
    }
    for seed, own in trained.items()
]
print(f"The event reader is a {reader.size}. These are the minutes that its training took:")
show(run.save(pd.DataFrame(costs).round(1), "event_reader_minutes"))

# %% [markdown]
# ## One day, by hand
#
# To show the mechanism at work, we take the first long validation sample that it answers rightly, if one of nine is.
# So this is **a chosen success**. The real run below says how common those are.

# %%
task = "localization"
few = like_day_1(run, [seconds for seconds, _ in study.tests], {"val": 12})
tried = sorted(
    few, key=lambda own: (own.task != task, own.answer == "None.", -own.context_seconds)
)[:9]


def is_right(own):
    return tsh.score(own.task, own.answer, *reader([own.problem]), own.cohort.activities).correct


sample = next(filter(is_right, tried), tried[0])
print(f"This is sample {tried.index(sample) + 1} of those tried.")
bridge, names, clock = reader.model.bridge, sample.cohort.activities, sample.scene.clock

candidates = bridge.candidates(sample.problem)
(events,) = bridge.events([candidates], [sample.question])
print(sample.question)
print(
    f"{candidates.n:,} rows give {len(candidates.spans)} candidates, and those give these events:"
)
show(events.table(names, clock))

# %% [markdown]
# The figure has every candidate at its time, as high as the encoder's log odds that it is a needle. A long window
# gives the encoder many chances to be wrong, so a real needle has to stand out from a crowd of false alarms. Events
# that the judge believes have their numbers.

# %%
from tsh.models.language.events.lessons import labels_for

proposed = {
    "hours": candidates.spans.mean(axis=1) / sample.rate / 3600,
    "odds": candidates.odds,
    "real": labels_for(sample, candidates.spans)[:, 0] >= 0,
    "sure": np.isin(candidates.spans[:, 0], events.spans[events.chances > 0.5, 0]),
    "event": np.isin(candidates.spans[:, 0], events.spans[:, 0]),
}
proposed = run.save(pd.DataFrame(proposed), "event_candidates")

# %% tags=["draw"]
flags = dict.fromkeys(["real", "sure", "event"], bool)  # a table without rows has no types
proposed = run.read("event_candidates").astype(flags)
figure, panel = plots.new_figure(height=2.2)
for real, label, colour in (False, "false alarm", "0.6"), (True, "needle", plots.PALETTE[0]):
    own = proposed[proposed.real == real]
    panel.scatter(own.hours, own.odds, 9, color=colour, label=label)
kept = proposed[proposed.event]
panel.scatter(
    kept.hours,
    kept.odds,
    45,
    facecolor="none",
    edgecolor="k",
    linewidth=0.5,
    label="kept as an event",
)
for number, r in enumerate(kept.itertuples(), 1):
    label, aside = f"#{number}" if r.sure else "", (-6, 5 if number % 4 < 2 else -11)
    panel.annotate(label, (r.hours, r.odds), aside, textcoords="offset points")
panel.set(xlabel="hours into the window", ylabel="the encoder's log odds", ylim=0)
figure.legend(loc="outside right center")
run.save(figure, "event_candidates", "one validation sample, chosen as a success")

# %% [markdown]
# ## Its tokens
#
# An event's first token says *what* it is: the language model's own embeddings of the activities' names, mixed by
# their chances. So the name in a question can find it by likeness. The second says *which* it is: the embedding of a
# pointer such as `#2`, with some of its background's name. A small network adds to both its place, whether it follows
# another at once, and how its length and its gaps rank among the events of its name. We build the first by hand, and
# look up the word that is nearest to each.

# %%
import torch

with torch.no_grad():
    words = reader.model.network.embed_words(bridge.words)
    described = events.described().to(words.device)
    tokens = bridge([described], None, None)
    learnt = bridge.describe(described)[:, : words.shape[1]] * words.std()
    chances = torch.tensor(events.names * events.chances[:, None]).to(words)
assert torch.allclose(tokens[::2], 1.5 * chances @ words[: len(names)] + learnt, atol=1e-4)
nearest = np.array(bridge.words)[(tokens @ words.T).argmax(dim=1).cpu()].reshape(-1, 2)
print(
    len(tokens),
    "tokens. Those of the believed events are nearest to:",
    nearest[events.chances > 0.5].tolist(),
)

# %% [markdown]
# ## Its answer
#
# The language model lists the events of the activity, counts them, and points at its answer. It writes no time
# itself: each pointer is then written out as its event's times.

# %%
from tsh.models.language.examples import prompt_of

(pointing,) = reader.model.read([prompt_of(sample, reader.config)], [events], pointers=True)
(output,) = reader([sample.problem])
print("It writes:", pointing, "\nWe read:  ", output)
shown = excerpts.excerpt(sample, output) | {"repeated": sample.recipe.repeated}
run.save(shown, "event_day")

# %% tags=["draw"]
shown = run.read("event_day")
note = "the event reader on a validation sample that is chosen as a success; "
note += f"{shown['repeated']:.0%} of its signal repeats"
run.save(excerpts.plot_excerpt(shown), "event_day", note)

# %% [markdown]
# ## The real run
#
# We score it on samples like those of `day-1`, and on the paper's preset with the same short needles. Beside it stands
# the scanner, which has the very same encoder, but knows our wordings, our solver and each task's priors.

# %%
seconds = {"duration_seconds": run.settings.length.needle_seconds}
like_paper = {"tasks": tsh.TASKS, "preset": "paper", "difficulty": seconds, "stitch": True}
hardened = [*day_tests(run).values()]
papers = [
    run.benchmark(contexts=[length], sizes=study.blind | {"test": n}, **like_paper)
    for length, n in study.paper_tests
]
scores = day_scores(run, hardened, ["shuffled", "swapped"]) + day_scores(run, papers, ["shuffled"])

# %% [markdown]
# Is a mistake one of seeing, or of reasoning? To tell, we give the same language model the true events. That is an
# oracle, and no result of the model's. The mistakes that go away were the encoder's or the judge's.

# %%
from tsh.models.language.events.lessons import true_events


def answers_to_true_events(reader, bench):
    rows, outputs = bench.rows_of("test"), []
    for _, cell in rows.groupby("task", sort=False):
        samples = [bench[sample_id] for sample_id in cell.id]
        prompts = [prompt_of(sample, reader.config) for sample in samples]
        outputs += zip(
            cell.id, reader.model.read(prompts, [*map(true_events, samples)]), strict=True
        )
    return pd.DataFrame(outputs, columns=["id", "output"]).assign(error="")


# %%
from tsh.run.asking import Outputs
from tsh.run.scores import score_outputs

for bench in *hardened, *papers:
    scores.append(run.baselines(bench, ["blind"]).of_seed(run.seeds[0]))
    for seed, own in trained.items():
        told = Outputs(run.compute(answers_to_true_events, own["event-reader"], bench), {})
        scores.append(
            score_outputs("true-events", {seed: told}, bench, None, reader.size).of_seed(seed)
        )

rows, said = joined(scores)
run.save(rows, "event_reader")
said = run.save(said, "predictions/event_reader")

# %% tags=["draw"]
rows, said = run.read("event_reader"), run.read("predictions/event_reader")
keys, presets = (
    ["preset", "context_seconds"],
    {"hardened-custom": "Like day-1", "custom": "The paper's preset"},
)
facts = rows.groupby(keys)[["stitched", "repeated"]].mean()
means = {
    key: tsh.summarize(own, by="context_seconds")
    for key, own in said.groupby(["preset", "model"], sort=False)
}
means = pd.concat(means, names=["preset", "model"]).reset_index([0, 1]).join(facts, on=keys)
means = run.save(means, "event_reader_means")

drawn = means[
    means.model.isin(["true-events", "event-reader", "scanner", "event-reader-shuffled", "blind"])
]
figure, panels = plots.new_figure(1, drawn.preset.nunique(), 3.1, sharey=True, squeeze=False)
for panel, (name, own) in zip(panels[0], drawn.groupby("preset", sort=False), strict=True):
    plots.draw_scores(panel, own, ["accuracy", "ci_low", "ci_high"], own.context_seconds)
    panel.set_title(presets[name])
panels[0, 0].set_ylabel("mean accuracy (%)")
plots.legend_below(figure, columns=3)
repeats = f"{facts.repeated.max():.0%} of the longest windows is repeated signal"
run.save(figure, "event_reader_means", f"95% intervals; {tables.results_note(rows)}; {repeats}")

# %% [markdown]
# The table has each task apart, and then each seed. [Notebook 19](19_test_sets.ipynb) has the swapped control.

# %% tags=["draw"]
ours = said.query("model == 'event-reader'")
groups = [*ours.groupby(["preset", ours.task.map(task_name)], sort=False)]
groups += [
    ((name, f"All, seed {seed}"), own) for (name, seed), own in ours.groupby(["preset", "seed"])
]
cells = [
    (presets[name], label, r.context_seconds, percent(r.accuracy, r.ci_low, r.ci_high))
    for (name, label), own in sorted(groups, key=lambda group: [*presets].index(group[0][0]))
    for r in tsh.summarize(own, by="context_seconds").itertuples()
]
show(run.save(wide(cells, "Test", "Task"), "event_reader_tasks"))

# %% [markdown]
# The next table pairs it with the scanner, sample by sample, and gives the share of its mistakes that the true events
# cure. `repeated` is the share of a window's signal that has occurred earlier in it.

# %% tags=["draw"]
from tsh.benchmark.summary import wilson

pairs = []
for (name, length), own in said.groupby(keys, sort=False):
    by_both = {*own.id[own.model == "scanner"]} & {*own.id[own.model == "event-reader"]}
    of = dict(list(own[own.id.isin(by_both)].groupby("model")))
    paired = tsh.compare(of["event-reader"], of["scanner"], by="context_seconds").iloc[0]
    wrong = of["true-events"].merge(of["event-reader"].query("not correct")[["id", "seed"]])
    low, high = wilson(wrong.correct.mean(), wrong.id.nunique() or np.nan)
    lead = {"lead": paired.difference, "lead_low": paired.ci_low, "lead_high": paired.ci_high}
    cured = {
        "mistakes": len(wrong),
        "cured": wrong.correct.mean(),
        "cured_low": low,
        "cured_high": high,
    }
    pairs.append({"preset": name, "context_seconds": length, "n": int(paired.n), **lead, **cured})
pairs = run.save(pd.DataFrame(pairs).join(facts.repeated, on=keys), "event_reader_pairs")
show(pairs, percent=[*pairs.filter(regex="lead|cured|repeated")])

# %% [markdown]
# ## The same events for a chat model
#
# With `view="events"`, any [chat model](17_chat_models.ipynb) gets the events as a table, in place of the signal.
# This is what it is sent about the sample above.

# %%
from tsh.models.chat import views

print(views.events(sample.problem, reader.model))

# %% [markdown]
# Except under `smoke` and `quick`, which download nothing, we try that with SmolLM2-360M-Instruct, on four simple
# tasks at the shortest length. It has not learnt them, and is far smaller than the models that people chat with.

# %%
if run.profile not in ("smoke", "quick"):
    from transformers.utils.logging import disable_progress_bar

    disable_progress_bar()
    chat = tsh.chat_model(
        "hf/HuggingFaceTB/SmolLM2-360M-Instruct",
        view="events",
        reader=reader.folder,
        instructions="Use the table. Answer the question in one short sentence, and then stop.",
        max_tokens=64,
        do_sample=False,
        dtype="float32",
    )
    simple = ["existence", "localization", "counting", "state_query"]
    short = like_day_1(run, [study.tests[0][0]], study.blind | {"test": 8}, simple)
    asked = run.score("chat", chat, short, size=f"{chat.name}, view events")
    beside = [run.score("event-reader", reader, short, False), run.baselines(short, ["blind"])]
    run.save(joined([asked, *beside]).rows, "event_chat")
    run.save(asked.predictions, "predictions/event_chat")
    display(show(tables.some_answers(asked.predictions.query("model == 'chat'"), short)))

# %% tags=["draw"]
if run.has("event_chat"):
    for name, own in run.read("event_chat").groupby("model", sort=False):
        print(f"{name} is right on {tables.pooled(own)}.")

# %% [markdown]
# ## What we found


# %% tags=["draw"]
def scored(name, preset, length):
    (r,) = means.query(
        "model == @name and preset == @preset and context_seconds == @length"
    ).itertuples()
    return f"{r.accuracy:.1%} ({100 * r.ci_low:.1f} to {100 * r.ci_high:.1f}, n = {r.n:,})"


size = rows.model_size[rows.model == "event-reader"].iloc[0]
finding = f"The event reader ({size}) was trained with {ours.seed.nunique()} seed(s)."
for name, own in pairs.groupby("preset", sort=False):
    for r in own.iloc[sorted({0, len(own) - 1})].itertuples():
        lead = f"{100 * r.lead:+.1f} points ({100 * r.lead_low:+.1f} to {100 * r.lead_high:+.1f})"
        finding += (
            f" {presets[name]}, {length_name(r.context_seconds)}, with {r.repeated:.0%} of the signal repeated: it "
            f"scores {scored('event-reader', name, r.context_seconds)}, and with another sample's signal "
            f"{scored('event-reader-shuffled', name, r.context_seconds)}. That is {lead.replace('-', '−')} against "
            f"the scanner, and true events cure {r.cured:.0%} of its mistakes."
        )
run.conclude("event_reader", finding)

# %% [markdown]
# ## Exercises
#
# 1. Change `task = "localization"` to `task = "multi_hop"`. Which events does its reply list, and in what order?
# 2. Change `[sample.question])` to `[""])`, so that the judge hears no question. Which events become less sure?
#
# Next: [19. A test with fewer shortcuts](19_test_sets.ipynb), on the path *beyond the paper*.
