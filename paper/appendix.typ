#import "style.typ": *
#import "length.typ"
#counter(heading).update(0)
#set heading(numbering: "A.1", supplement: [Appendix])

= The original, claim by claim <claims>

#tab("claims_text") turns each claim of the original's abstract and results into a quantity and a range. A claim holds if our whole interval lies in that range, and does not hold if none of it does. A verdict is about this run's data and model sizes. None rests on stitched classification windows, or on two lengths of which one had more than twice the other's training samples. No claim can hold for a model at the level of _blind_.

#listing("claims_text", size: 7.5pt, columns: (1.7fr, 1.7fr, 0.9fr, auto, 1.2fr, 1.9fr, 1.2fr, 1.9fr))[The original's claims, with retrieval by the lenient rule. _Ours_ is on its architectures. _Anchored_ is on our versions of them, whose encoders were taught from timelines, so those verdicts are about other models than the original's.]
#together(
  gives("errata", [statements of the original that do not match its own tables], columns: (1fr, 1.5fr))[Each statement, beside what the published tables give.],
)

= Retrieval in full

#retrieval-in-full
#together(
  shows("heat_maps", [every model in every cell])[Percent correct by the strict rule. Compare each panel with _blind_: a row of 50 is what a constant answer gets in a balanced task.],
  shows("needles", [whether a needle's place or duration matters])[Accuracy on the samples that turn on one needle, with all lengths pooled. A model that favoured the ends of its window would show a U on the left.],
  shows("cost", [what length costs each encoder])[Time and memory of each encoder alone, at the original's layer sizes, for one signal in single precision. A steeper line grows faster; it ends where the next length was not tried.],
)
#let outgrown = rows("cost_fits").filter(row => row.outgrows_at_seconds != "")
#if outgrown != () [
  Extrapolated from #lasting(outgrown.first().fitted_to), training ITFormer on the original's batches would outgrow a #published.card_gb GB card at windows of about #listed(outgrown.map(row => [#count(row.outgrows_at_seconds / 60) minutes with #row.attention attention])). The original reports running out of memory at #(published.itformer_out_of_memory_points / 100) s and beyond.
]

#let contrasts() = {
  let all = rows("length_contrasts").filter(row => row.ci_low != "")
  let tasks = column(all, "task").dedup()
  let entry(contrast, task) = where(all, contrast: contrast, task: task).map(row => signed(row.points) + " " + bounds(row.ci_low, row.ci_high, form: signed)).at(0, default: "–")
  ([#tab("length_contrasts") gives the contrasts of the length experiment.], ruled(
    "length_contrasts", ("Needles and contrast", ..tasks.map(capital)), size: 7.5pt,
    column(all, "contrast").dedup().map(contrast => (contrast, ..tasks.map(task => entry(contrast, task)))),
  )[Differences of accuracy in points, and the share of the fall that compression explains in percent. Models that saw the same test samples are compared sample by sample. _Net_ first takes off the control's difference.])
}

// The profiles that download nothing put a script in the chat model's place.
#let chatted = rows("chat_models", model: "chat", status: "ok").any(row => not row.model_size.starts-with("script/"))
#if chatted or ("anchoring_tasks", "segmenter", "scanner", "natural").any(drawn) [= The further studies in full]

#together(
  if anchored != () { shows("anchoring_tasks", [the anchored models task by task])[The anchored models, with accuracy on the left. On the right is how often the model gives its commonest answer: 100 is a constant answer, and about 50 is right for a balanced Yes or No.] },
  shows("anchoring_attention", [what an anchor does])[Where free and anchored latents look in one window, above its signal and its timeline. A diagonal means that each latent reads its own stretch.],
  if length.tested { contrasts() },
  if length.tested { gives("length_text", [each of its models], size: 7.5pt)[The length experiment: percent correct in each task, and the probe's scores. The two columns of alarms are its false ones, in percent of latents without a needle: where they differ, seams look like needles.] },
  if length.tested { shows("length_learning", [their training])[The validation loss of each seed at the longest length. A model keeps the weights of its lowest point.] },
  gives("folds_text", [the event reader and the scanner on other people])[Percent correct on samples like those of our test set `day-1`, for each split of the people, or _fold_. Each fold has its own training. The intervals cover people and samples, and those of _all_ the folds too.],
  shows("scanner", [the scanner at every length])[The scanner beside its controls. It learns from timelines, recognises our wordings and uses the solver. A level line means that length costs it little.],
  shows("natural", [natural events task by task])[Accuracy on natural events, for the models that learnt from natural events. These intervals are over samples and seeds, and so narrower than those over people.],
  shows("segmenter", [the segmenter under each preset])[A segmenter is trained on each preset. The hardened one weakens the marks of insertion and the shortcuts, so its score is the more cautious.],
  shows("segmenter_errors", [its errors])[What became of the true needles in the segmenter's likeliest timeline: see whether they are missed, misnamed or misplaced.],
  shows("segmenter_timelines", [some of its timelines])[The first test sample of each length. Compare the predicted strip with the true one.],
  if chatted { shows("chat_models", [a chat model that was never trained on signals])[A chat model, by task. It reads the signal only where it stands above both _blind_ and its shuffled control.] },
)

= Insertion and shortcuts <audit>

Our _seamless_ insertion takes, of up to 32 crops, the one whose surroundings are most like the background's, and adds a fading offset so that both ends meet it. The _energy_ detector is XGBoost on how far the loudest and stillest stretches stand out, wherever they lie, and the _convolutional_ one is a small network. Each is trained anew on each method. The _grid_ detector counts values that the sensor could not have written. An AUC near 0.5 shows only that these detectors fail.

#together(
  shows("insertion_steps", [the original's insertion])[One insertion, with a needle longer than the benchmark's. Step 2 discards the needle's own levels.],
  gives("naming_text", [what insertion does to a needle])[Percent of test needles whose activity trees name rightly, when they are cut out again at their true ends, by the length of the window. _Recorded_ needles were never inserted.],
)

The original's construction has shortcuts: an anomalous sample has one needle more than a normal one, the answer to multi-hop is the outermost needle, and counting and comparison have no distractors. The _hardened_ preset inserts seamlessly, keeps a quarter of the wordings for the test, and changes those settings. In the audit, a forest learns each cell from one _view_: the question and the clock; those and the background's labels; the number of needles; or their positions and the background's label under each. _Random needle_ has that last view and no forest: it picks one needle at random.

#together(
  shows("audit", [what each view scores])[The audit: percent correct by the lenient rule, without solving the task. A shaded cell is a shortcut.],
  gives("audit_means", [the mean over tasks])[The best constant answer's accuracy in percent, and each view's gain over it in points.],
  gives("hardened_difficulty", [the hardened preset], columns: (auto,) * 6 + (1fr,))[The hardened preset. Tasks that had no distractors now have some.],
  shows("ceiling", [how far needles can be named at all])[How often the segmenter's network names a needle whose boundaries are given. Low points mark needles that this network cannot tell apart even when it is told where they are.],
)

= The benchmark <benchmark>

#together(
  gives("cohort", [the data])[The activities of #data. An anomaly is a needle from the other regime.],
  shows("activities", [each activity])[A few seconds from the middle of each activity's median bout. Insertion keeps the rhythm and removes the levels.],
  shows("timelines", [how the recordings are laid out])[The first participants' recordings, end to end.],
  shows("bout_lengths", [the lengths of bouts])[Lengths of bouts. Where a dotted context length lies to the right of an activity's bouts, a window of that activity must be stitched.],
  shows("stitching", [how much is stitched])[Seams and repeats in the test samples. Results in the dark cells are about stitched signal.],
  gives("infeasible", [the cells that could not be built])[Each cell, with the reason.],
  gives("table01", [the tasks], original: "Table 1", columns: (auto, auto, 1fr, 8em))[The tasks. Each of the original's ten has twenty wordings.],
  gives("table10", [their difficulty], original: "Table 10", columns: (auto,) * 6 + (1fr,))[Difficulty in this run. Shares are of the window; the cap and the adjacency are in rows.],
)

#let tasks = (
  "Existence: is the activity among the needles?",
  "Localization: which needle is the activity, and when is it?",
  "Counting: how many needles are the activity?",
  "Ordering: which of two activities came first?",
  "State query: what is the background around the needle?",
  "Antecedent: what came just before the needle?",
  "Comparison: which bout, or which gap, is the longest or the shortest?",
  "Multi-hop: find the anchor, and count outward from it.",
  "Anomaly detection: is a needle from the other regime?",
  "Anomaly localization: if so, when is it?",
)
#let samples = tasks.enumerate(start: 3).map(((number, caption)) => (
  "figure" + if number < 10 { "0" } + str(number), caption, "Figure " + str(number),
))
#let own-tasks = given.files.filter(file => file.starts-with("task_") and file.ends-with(".svg"))
#let samples = samples + own-tasks.map(file => (file.trim(".svg", at: end), "A task that this run's settings add.", none))
#let samples = samples.filter(sample => drawn(sample.first()))
#if samples != () [Each task has a sample, from #fig(samples.first().first()) to #fig(samples.last().first()). The strip is its timeline, needles are shaded, and a dashed box marks an answer's time range.]
#for (name, caption, original) in samples { picture(name, caption, original: original) }

= Classification

A window takes the activity that covers at least 60% of it, and is resampled to 50 Hz. Each language model learns the lengths in turn, shortest first. Intervals resample the #run.dataset.participants.test test people.

#together(
  shows("figure02a", [both scores beside the published ones], original: "Figure 2a")[Classification against length. A language model's longer lengths have also had more training, and XGBoost's have not.],
  gives("table09", [their numbers], original: "Table 9")[Classification, in percent. Published rows are for Capture-24 and full-size models.],
  shows("confusion", [which classes are confused])[Confusion matrices. A row is the true activity, and a column the answer. Numbers off the diagonal are errors.],
  gives("table08", [each class], original: "Table 8")[F1 of each class, in percent.],
  gives("table03", [the windows that exist], original: "Table 3")[Unstitched windows with a majority activity. Where there are too few, we stitch.],
  gives("table04", [those that we use], original: "Table 4")[Windows used, and how they were chosen.],
  ..((5, "training"), (6, "validation"), (7, "test")).map(((number, split)) => gives("table0" + str(number), [the classes of the #split windows], original: "Table " + str(number))[The number and share of #split windows in each class.]),
)

= Settings, compute and differences <settings>

#let shown = (
  ("Language model", config => config.backbone.trim("/").split("/").last() + ", " + config.tuning),
  ("Encoder width", config => config.encoder.width),
  ("Encoder depth", config => config.encoder.depth),
  ("Latents or prefix", config => config.encoder.at("latents", default: config.encoder.at("instruct_tokens", default: ""))),
  ("Most samples a cell", config => config.training.samples),
  ("Beyond 100 s", config => config.training.long_samples),
  ("Most epochs", config => config.training.epochs),
  ("Batch", config => config.training.batch),
  ("Optimiser", config => config.training.optimizer),
  ("Learning rate", config => config.training.learning_rate),
  ("Teaching steps", config => if config.encoder.at("anchoring", default: none) == none { 0 } else { config.encoder.anchoring.teaching_steps }),
)
#let trained = configs.pairs().filter(((name, _)) => name != "oracle-untagged" and where(cells, model: name) != ())
#if trained != () [
  #tab("settings") gives the language models' settings. The file `run.json` has the rest.
  #ruled("settings", ("Setting",) + trained.map(pair => pair.first()), shown.map(((name, value)) => (
    (name,) + trained.map(pair => str(value(pair.last())))
  )))[Settings of this run. Flamingo's latents are for each channel, and the anchored Flamingo's for the whole window.]
]

#together(
  ..(flamingo: "Flamingo", itformer: "ITFormer", oracle: "the oracle").pairs().map(((name, title)) => shows(name + "_architecture", [the parts of #title])[The signal's path into #title is on top, and the text's below.]),
  gives("table11", [the oracle's prompt], original: "Table 11", columns: (1fr,))[The oracle's prompt. The timeline is what only the oracle gets. The untagged oracle gets it without the tags.],
  ..learning-curves((flamingo: "Flamingo", itformer: "ITFormer", oracle: "the oracle", segmenter: "the segmenter")),
)

#let notebooks = run.at("notebooks", default: (:))
#let work = notebooks.values().map(notebook => notebook.work_seconds)
#let known(name, key, otherwise) = {
  let value = notebooks.at(name, default: (:)).at(key, default: otherwise)
  if value == none { "–" } else if type(value) == str { value } else { count(value) }
}
#block(sticky: true)[
  The run had seed #run.seed, on #counted(run.hardware.cores, "core")#run.hardware.gpus.map(gpu => " and " + gpu).join(). #tab("compute") gives each notebook's time.
  #if work.len() == run.seconds.len() and none not in work [Their work adds up to #count(work.sum() / 60) minutes. A run takes less, as notebooks share some work and may run side by side.]
]
#ruled("compute", ("Notebook", "Commit", "Last execution (s)", "Work (s)"), (run.seconds + notebooks).keys().sorted().map(name => (
  name, known(name, "commit", run.commit), known(name, "seconds", run.seconds.at(name, default: none)), known(name, "work_seconds", none),
)))[The notebooks in the run's record. An execution may reuse stored work, such as a checkpoint; _work_ includes the time that this took.#if work == () or none in work [ A dash means that it was not recorded.]]

#block(sticky: true)[#tab("differences") gives our main differences from the original, beyond data and model size.]
#ruled("differences", ("Topic", "Here", "The original, or its published code"), (
  ("Participants", "Splits share nobody, in backgrounds or needles.", "The code shares all participants between splits."),
  ("Unlabelled time", "It ends a bout.", "The code bridges it."),
  ("Needles", "They are random crops, and are never shortened.", "They are the centre of a bout, shortened to fit."),
  ("Too little material", "Samples are stitched, and labelled so.", "Long contexts shrink to the classes with long bouts."),
  ("The sensor's grid", "Signals are rounded back to it.", "It is not treated."),
  ("Ordering", "The answer is Yes or No, as in the original's text.", "The code's gold answer is an activity."),
  ("Multi-hop", "Bouts are counted outward from the anchor.", "They are counted in clock order."),
  ("Anomalies", "The strict rule scores the activity.", "The activity is not scored."),
  ("Wordings", "Each task has twenty of our own.", "Each task has 10 to 40."),
  ("Flamingo's latents", "Each channel has its own.", "All channels share them."),
  ("The oracle's timeline", "It has every segment, in milliseconds.", "It has one label for all the background."),
), columns: (auto, 1fr, 1fr))[Differences from the original. Where it is explicit, we follow its text. `docs/benchmark.md` has the full list.]
