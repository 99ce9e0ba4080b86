#import "style.typ": *
#import "natural.typ"
#counter(heading).update(0)
#set heading(numbering: "A.1", supplement: [Appendix])
#show figure: set block(spacing: 1em)

= The original's figures and tables, from our run <originals>

Each has the original's number after an A, so our Figure A2 is its Figure 2. In the pictures of samples, a strip is a timeline, needles are shaded, and a dashed box marks an answer's time range. For classification, a window takes the activity that covers at least 60% of it, and is resampled to 50 Hz. Each language model learns those lengths in turn, shortest first, and the intervals resample the #run.dataset.participants.test test people.

#picture("figure01", original: "1")[How a sample is made. A model gets only the finished signal and the question.]
#picture("figure02", original: "2")[The original's thesis, on its own architectures. It predicts that Flamingo rises in (a) and falls in (b). Lines are set a little aside, and _blind_ is drawn on top.]
#picture("figure02a", original: "2a")[Classification against length. A language model's longer lengths have also had more training, and XGBoost's have not.]
#figure2b(original: "2b")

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
#for (number, caption) in tasks.enumerate(start: 3) {
  picture("figure" + if number < 10 { "0" } + str(number), caption, original: str(number))
}

#listing("table01", original: "1", columns: (auto, auto, 1fr, 9em))[The tasks. Each of the original's ten has twenty wordings.]
#table2(original: "2")
#listing("table03", original: "3")[Unstitched windows with a majority activity, for classification. Where there are too few, we stitch.]
#listing("table04", original: "4")[Windows used, and how they were chosen.]
#for (number, split) in (("5", "training"), ("6", "validation"), ("7", "test")) {
  listing("table0" + number, original: number)[The number and share of #split windows in each class.]
}
#listing("table08", original: "8")[F1 of each class, in percent.]
#listing("table09", original: "9")[Classification, in percent. Published rows are for Capture-24 and full-size models.]
#listing("table10", original: "10", columns: (auto,) * 6 + (1fr,))[Difficulty in this run. Shares are of the window; the cap and the adjacency are in rows.]
#listing("table11", original: "11", columns: (1fr,))[The oracle's prompt. The timeline is what only the oracle gets.]

#for kind in (image, table) { counter(figure.where(kind: kind)).update(0) }
#set figure(numbering: number => "S" + str(number))

#for file in given.files.filter(file => file.starts-with("task_") and file.ends-with(".svg")) {
  picture(file.trim(".svg", at: end))[A task that this run's settings add.]
}

= The original, claim by claim <claims>

#tab("claims_text") turns each claim of the original's abstract and results into a quantity and a range. A claim holds if our whole interval lies in that range, and does not hold if none of it does. A verdict is about this run's data and model sizes. None rests on stitched classification windows, or on two lengths of which one had more than twice the other's training samples. No claim can hold for a model at the level of _blind_.

#listing("claims_text", size: 7.5pt, columns: (1.7fr, 1.7fr, 0.9fr, auto, 1.2fr, 1.9fr, 1.2fr, 1.9fr))[The original's claims, with retrieval by the lenient rule. _Ours_ is on its architectures. _Anchored_ is on our versions of them, whose encoders were taught from timelines, so those verdicts are about other models than the original's.]
#together(
  gives("errata", [statements of the original that do not match its own tables], columns: (1fr, 1.5fr))[Each statement, beside what the published tables give.],
)

= Inserted needles and natural events <natural>

Our _seamless_ insertion takes, of up to 32 crops, the one whose surroundings are most like the background's, and adds a fading offset so that both ends meet it. The _energy_ detector is XGBoost on how far the loudest and stillest stretches stand out, wherever they lie, and the _convolutional_ one is a small network. Each is trained anew on each method. The _grid_ detector counts values that the sensor could not have written. An AUC near 0.5 shows only that these detectors fail.

#picture("insertion_auc")[Detecting an insertion of the background's own activity, on held-out people. An interval above the dotted line means that the insertion is found. _Flattened_ is the original's detector. The controls, which should be found, are a needle pasted in as it is and, if the sensor's values lie on a grid, one left off it.]

#natural.section

= Settings, compute and differences <settings>

#let shown = (
  ("Language model", config => config.backbone.trim("/").split("/").last() + ", " + config.tuning),
  ("Encoder width", config => config.encoder.width),
  ("Encoder depth", config => config.encoder.depth),
  ("Latents or prefix", config => config.encoder.at("latents", default: config.encoder.at("instruct_tokens", default: ""))),
  ("Samples a cell, to 100 s", config => config.training.samples),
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

#let notebooks = run.at("notebooks", default: (:)).values()
#let (commits, work) = ("commit", "work_seconds").map(key => notebooks.map(notebook => notebook.at(key)))
The run had seed #run.seed, on #counted(run.hardware.cores, "core")#run.hardware.gpus.map(gpu => " and " + gpu).join().
#if commits != () and none not in commits [Its notebooks ran at #if commits.dedup().len() == 1 [commit #raw(commits.first())] else [#commits.dedup().len() commits, which `run.json` lists].]
#if work.len() == run.seconds.len() and none not in work [Their work adds up to #count(work.sum() / 60) minutes. A run takes less, as notebooks share some work and may run side by side.]

#together(
  gives("cohort", [the data])[The activities of #data. An anomaly is a needle from the other regime.],
  gives("infeasible", [the cells that could not be built])[Each cell, with the reason.],
)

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

#export-only("models", "means", "table02", "naming_text", "audit_means", "hardened_difficulty", "length_text", "length_contrasts", "folds_text", "day_tasks")
