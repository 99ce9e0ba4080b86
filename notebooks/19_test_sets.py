# %% [markdown]
# # 19. A test with fewer shortcuts
#
# **Does a model listen to the question, and can it find seconds in a day?** Six of the paper's tasks take for
# granted that their activity is there, so a model may answer without reading its name. Here a quarter of their
# questions ask about something that is not there, needles last seconds, and windows last up to a day. That is the test
# set `day-1`. The box below has this run's answer for the event reader, and for the scanner, which is no language
# model.
#
# *Running time on one core: under a minute for `quick`, and five for `laptop`, which has `day-1` itself. Add
# notebook 18's time if that has not run.*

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

import tsh
from tsh import plots, tables
from tsh.analysis.audit import audit, audit_results
from tsh.analysis.mistakes import cause_of
from tsh.run import open_run
from tsh.run.scores import joined
from tsh.tables import length_name, percent, show, task_name, wide
from tsh.tasks import PRESUMING

run = open_run(profile, dataset, data, contexts, settings, from_run, run, preset, model)
run.show("19_test_sets")

# %% [markdown]
# ## Questions about what is not there
#
# The setting `absent` is the share of such questions. Every sample sets one activity aside, and keeps it out of the
# window. Its needles are then placed as usual, and only afterwards is the name in some questions replaced. So
# nothing but the signal tells the two kinds apart. The right answer is 0 for a count, and otherwise None.

# %%
simulated = tsh.load_cohort("simulated", participants=12, hours=0.5)
demo = tsh.generate(simulated, [100], ["localization"], {"val": 100}, difficulty={"absent": 0.25})
nothing = demo.table[demo.table.answer == "None."]
print(f"{len(nothing)} of {len(demo)} simulated samples ask about what is not there.")
demo[nothing.id.iloc[0]].plot()

# %% [markdown]
# ## A control that changes the question
#
# The shuffled control gives a model another signal. The *swapped* control leaves it its signal, but asks about an
# activity that is not in the window, and scores it against the first question's answer. A model that listens should
# fall to about `blind`. To see that, we cheat: both of these models read the true timeline. One is the solver, and the
# other points at the longest needle whatever it is asked.

# %%
usual = tsh.generate(simulated, [100], ["localization"], {"test": 100})


def longest_needle(problems):
    scenes = [usual[problem.id].scene for problem in problems]
    needles = [max((s for s in scene.timeline if s.inserted), key=length_of) for scene in scenes]
    return [scene.clock.span(s.start, s.stop) for scene, s in zip(scenes, needles, strict=True)]


def length_of(segment):
    return segment.stop - segment.start


for name, cheat in ("solver", tsh.solver(usual)), ("longest needle", longest_needle):
    own, swapped = (tsh.evaluate(m, usual).correct for m in (cheat, tsh.swapped(cheat, usual)))
    print(f"{name}: {own.mean():.0%}; swapped: {swapped.mean():.0%}, of {len(own)} samples")

# %% [markdown]
# ## The test
#
# `day-1` has the [hardened preset](10_audit.ipynb), with its wordings that no training sample uses. On our copy of
# selfBACK, `tsh.suite("day-1", cohort)` gives it. Here we draw the same kind of samples from this run's data, with
# training samples for `blind`. They are `day-1` itself if their ids are the same.

# %%
from tsh.run.day import day_scores, day_tests, like_day_1

tests = day_tests(run)
ids = {i for bench in tests.values() for i in bench.rows_of("test").id}
try:
    name = "day-1" if ids == {*tsh.suite("day-1", run.cohort).table.id} else ""
except tsh.InputError:  # this is not our copy of selfBACK
    name = ""
print(f"These {len(ids):,} test samples are {name or 'only like day-1'}.")

# %% [markdown]
# Does it still have shortcuts? We repeat the audit of notebook 10. Each row is a view that holds no signal, and each
# number is its gain in points on the best constant answer, as a mean over the tasks, with a 95% interval.

# %%
sizes = dict.fromkeys(("train", "test"), run.settings.audit_samples // 2)
audits = [audit_results(run.compute(audit, like_day_1(run, [seconds], sizes))) for seconds in tests]
audited = run.save(pd.concat(audits), "day_audit")

# %% tags=["draw"]
audited = run.read("day_audit").query("view != 'constant'")
gains = [
    (
        r.view,
        f"{r.n:,}",
        r.context_seconds,
        f"{100 * r.gain:.1f} ± {100 * (r.gain_high - r.gain):.1f}",
    )
    for r in audited.query("task == 'mean'").itertuples()
]
show(run.save(wide(gains, "View", "n").replace("-", "−", regex=True), "day_audit_means"))

# %% [markdown]
# A gain below nought means that the forest has fitted noise, so it could also hide a small shortcut. One is there by
# design: a window with no needle is always a No in existence. And knowing the needles' positions still helps in
# comparison and multi-hop. The file `day_audit.csv` has each task apart.
#
# ## Two models
#
# Both are those of [notebook 18](18_event_reader.ipynb), which explains the event reader.
# The [scanner](15_length.ipynb) weighs every layout of needles that the question could have led to. Trained with
# `absent`, it also weighs the layouts of the same question about each other activity. If those explain the signal
# better, it answers 0 or None.

# %%
scores = [run.baselines(bench, ["blind"]).of_seed(run.seeds[0]) for bench in tests.values()]
rows, said = joined(scores + day_scores(run, [*tests.values()], ["shuffled", "swapped"]))
run.save(rows.assign(suite=name), "day")
said = run.save(said.assign(suite=name), "predictions/day")

# %% [markdown]
# On the left are all the tasks, beside the shuffled control. On the right are the six that name one activity and take
# it for granted, beside the swapped control. A quarter of those have the answer 0 or None under either question.

# %% tags=["draw"]
MODELS = ["scanner", "event-reader"]
rows, said = run.read("day"), run.read("predictions/day")
views = {
    "All tasks": said[~said.model.str.endswith("-swapped")],
    "Tasks that presume an activity": said[
        said.task.isin(PRESUMING) & ~said.model.str.endswith("-shuffled")
    ],
}
facts = rows.groupby("context_seconds")[["stitched", "repeated"]].mean()
means = {
    (title, name): tsh.summarize(own, by="context_seconds").join(facts, on="context_seconds")
    for title, shown in views.items()
    for name, own in shown.groupby("model", sort=False)
}
means = run.save(pd.concat(means, names=["tasks", "model"]).reset_index([0, 1]), "day_means")

figure, panels = plots.new_figure(1, 2, 3.1, sharey=True)
for panel, (title, own) in zip(panels, means.groupby("tasks", sort=False), strict=False):
    plots.draw_scores(panel, own, ["accuracy", "ci_low", "ci_high"], facts.index)
    panel.set_title(title)
panels[0].set_ylabel("mean accuracy (%)")
plots.legend_below(figure, columns=3)
repeats = f"{facts.repeated.iloc[-1]:.0%} of the longest windows is repeated signal"
run.save(figure, "day_means", f"95% intervals; {tables.results_note(rows)}; {repeats}")

# %% [markdown]
# Here is each task apart. The last rows split the six by whether their activity is there.

# %% tags=["draw"]
lacking = said.answer.isin(["None.", "0."]).map({True: "Six, not there", False: "Six, there"})
split = pd.concat([said, said.assign(task=lacking)[said.task.isin(PRESUMING)]])
cells = [
    (name, task_name(task), r.context_seconds, percent(r.accuracy, r.ci_low, r.ci_high))
    for (name, task), own in split[split.model.isin(MODELS)].groupby(["model", "task"], sort=False)
    for r in tsh.summarize(own).itertuples()
]
show(run.save(wide(cells, "Model", "Task"), "day_tasks"))

# %% [markdown]
# ## A mistake in a long window
#
# `plot(output=...)` draws a model's answer beside the gold one. A needle of seconds is thinner than a line here, so
# each gets a close-up. This is the event reader's first wrong localization, by id, at the longest length that has one.

# %%
wrong = said.query("model == 'event-reader' and task == 'localization' and not correct")
for r in wrong.sort_values(["context_seconds", "id"], ascending=[False, True])[:1].itertuples():
    sample = tests[r.context_seconds][r.id]
    print(f"The cause, as far as the timeline tells: {cause_of(sample, r.output)}.")
    sample.plot(output=r.output)

# %% [markdown]
# To report a model of your own on `day-1` or `paper-1`, beside these rows, follow
# [the docs](../docs/benchmark.md#named-test-sets).
#
# ## What we found


# %% tags=["draw"]
def scored(title, name, seconds):
    (r,) = means.query(
        "tasks == @title and model == @name and context_seconds == @seconds"
    ).itertuples()
    return f"{r.accuracy:.1%} ({100 * r.ci_low:.1f} to {100 * r.ci_high:.1f}, n = {r.n:,})"


blind_views = audited.query("task == 'mean' and view in ['question', 'background', 'count']")
best, suites = blind_views.nlargest(1, "gain").iloc[0], [*rows.suite.dropna(), "samples like day-1"]
gain = f"{100 * best.gain:.1f} points ({100 * best.gain_low:.1f} to {100 * best.gain_high:.1f})"
finding = (
    f"On {suites[0]}, the best view without the signal or the needles' positions gains "
    f"{gain.replace('-', '−')} on a constant answer, as a mean over tasks."
)
every, six = views
for seconds in sorted({means.context_seconds.min(), means.context_seconds.max()}):
    finding += (
        f" At {length_name(seconds)}, where {facts.repeated[seconds]:.0%} of the signal repeats, blind scores "
        f"{scored(every, 'blind', seconds)}."
    )
    for name in (name for name in MODELS if name in {*means.model}):
        finding += (
            f" The {name.replace('-', ' ')} scores {scored(every, name, seconds)}; on the six tasks, swapping its "
            f"question takes it from {scored(six, name, seconds)} to {scored(six, f'{name}-swapped', seconds)}."
        )
run.conclude("day", finding)

# %% [markdown]
# ## Exercises
#
# 1. Change `{"absent": 0.25}` to `{"absent": 0.5}`. What would a model score that always answered None?
# 2. Change `{"test": 100})` to `{"test": 100}, difficulty={"absent": 0.25})`. Why does the swapped solver now score
#    more than nothing?
#
# Next: [20. Other people](20_other_people.ipynb), on the path *beyond the paper*.
