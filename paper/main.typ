// Every number here is read from figures/<run>/ or from published/. Strings from those files stay text.
#let folder = "/figures/" + sys.inputs.run + "/"
#let run = json(folder + "run.json")
#let published = json("published/facts.json")
#let has(file) = file in run.files
#let rows(name) = csv(folder + name + ".csv", row-type: dictionary)
#let fixed(value, digits) = str(calc.round(float(value), digits: digits))
#let data = run.dataset.label

#set document(title: "TS-Haystack, reproduced")
#set page(paper: "a4", margin: 2cm, footer: context text(8pt, fill: gray.darken(30%))[
  Run #run.run, on #data #h(1fr) #counter(page).display()
])
#set text(10pt)
#set par(justify: true)
#set heading(numbering: "1.1")
#set figure(numbering: none)
#show figure.caption: set text(9pt)
#show figure.where(kind: table): set figure.caption(position: top)

#let picture(name, caption, width: 100%) = if has(name + ".svg") {
  figure(image(folder + name + ".svg", width: width), caption: caption)
}
#let ruled(header, body, columns: none) = {
  set text(8pt)
  set par(justify: false)
  table(
    columns: if columns == none { header.len() } else { columns }, stroke: none, align: left, inset: (x: 4pt, y: 2.6pt),
    table.hline(), table.header(..header.map(strong)), table.hline(stroke: 0.4pt), ..body.flatten(), table.hline(),
  )
}
#let listing(name, caption, columns: none) = if has(name + ".csv") {
  let (header, ..body) = csv(folder + name + ".csv")
  if body.len() > 0 { figure(ruled(header, body, columns: columns), kind: table, caption: caption) }
}
// One table for each value of the first column.
#let by-model(name, caption) = {
  let (header, ..body) = csv(folder + name + ".csv")
  for model in body.map(row => row.first()).dedup() {
    let own = body.filter(row => row.first() == model).map(row => row.slice(1))
    figure(ruled(header.slice(1), own), kind: table, caption: caption(model))
  }
}

#align(center)[
  #text(17pt, weight: "bold")[TS-Haystack, reproduced] \
  An independent implementation of _TS-Haystack: A Multi-Scale Retrieval Benchmark for Time Series Language Models_
]

#let people = run.dataset.participants
#block(fill: luma(242), inset: 9pt, width: 100%)[
  This is the run *#run.run* (profile #run.profile), on *#data*, with the #run.settings.preset preset: #run.dataset.hours hours from #people.values().sum()
  people, of whom #people.train train, #people.val validate and #people.test test.
  #if run.dataset.name == "simulated" [Simulated signals exercise the code, and say nothing about people.]
  #if rows("models").any(row => row.Size.starts-with("scaled-down")) [
    Its language models are *scaled down*, and trained from nothing. The paper's have a billion parameters or more, and are pretrained.
  ]
  Figures and tables carry the number of their counterpart in the paper. Numbers from the paper are marked as published.
]

= Results

The benchmark hides short activities, the needles, in a window of wrist acceleration, and asks ten kinds of question about them.
The paper finds that models which read the signal stay near a guess, while an oracle that is given the true timeline as text averages a published #fixed(100 * published.oracle.mean, 1)%.

Three references frame our results. _Chance_ guesses uniformly. _Blind_ learns from the question and the clock and never sees the signal, so it is the line to beat. The _solver_ reads the true timeline, and checks the benchmark against its scorer.
A _shuffled_ model is scored with another sample's signal.

#listing("models")[The models, and their accuracy over all the test samples that each was scored on. All intervals are 95% and over samples.]
#picture("figure02")[*Figure 2.* The two halves of the paper's thesis: naming the activity of a whole window, and finding needles in it.]

== The paper, claim by claim

Each claim of the abstract and of section 4 is a quantity and a range. It holds if our whole interval lies in that range, and does not hold if none of it does. A verdict is about this run's data and model sizes. None rests on stitched classification windows, or on two lengths with very different amounts of training.

#listing("claims_text", columns: (2.2fr, 2.2fr, 1fr, auto, auto, 1.4fr, 1.5fr))[Claims, with retrieval by the lenient rule.]
#listing("errata", columns: (1fr, 1.5fr))[Statements of the paper that do not match its own tables.]

== Retrieval

#picture("figure02b")[*Figure 2b.* Mean accuracy over tasks against context length, by the authors' lenient rule, which does not check the activity named as an anomaly.]
#listing("means")[The numbers of Figure 2b, in percent.]
#picture("heat_maps")[Accuracy by task and length, by the strict rule. Table 2, at the end, has the intervals.]
#picture("needles", width: 90%)[Accuracy by the needle's place and duration, on the samples that turn on one needle. All lengths are pooled.]
#picture("needle_maps", width: 90%)[Accuracy by the needle's place and the context length.]

== Classification

A window takes the activity that covers most of it, and is resampled to 50 Hz. Each language model learns the lengths in turn, shortest first. These intervals come from resampling the #people.test test participants.

#picture("figure02a", width: 90%)[*Figure 2a.* Classification against context length.]
#listing("table09")[*Table 9.* Classification, in percent. Published rows are for Capture-24 and full-size models, on natural windows.]
#picture("confusion")[Confusion matrices.]

== Compression and cost

Length and compression rise together in the paper. Varying the number of latents at one length separates them.

#picture("compression", width: 90%)[Flamingo's scores against compression.]
#picture("cost", width: 90%)[Time and memory of each encoder alone, at the paper's layer sizes, for one signal in single precision. A line ends where the next length was not tried.]

#let fits = rows("cost_fits")
#figure(
  ruled(
    ("Encoder", "Attention", "Pass", "Fitted over (s)", "Time exponent", "Memory exponent"),
    fits.map(r => (r.encoder, r.attention, r.pass, r.fitted_from + " to " + r.fitted_to, fixed(r.time_exponent, 2), fixed(r.memory_exponent, 2))),
  ),
  kind: table,
  caption: [Growth with length: an exponent of 1 is linear, and 2 is quadratic.],
)

#for r in fits.filter(r => r.outgrows_at_seconds != "") [
  With #r.attention attention, training ITFormer on the paper's batches would outgrow a #published.card_gb GB card at about #fixed(float(r.outgrows_at_seconds) / 60, 0) minutes of context, extrapolated from #r.fitted_to s.
]
The paper reports running out of memory at #(published.itformer_out_of_memory_points / 100) s and beyond.

#if has("segmenter.svg") [
  = Segment, then reason

  A U-Net labels each of #run.settings.segmenter.frames frames of a window, and a decoder turns the labels into timelines. The _segmenter_ recognises our question wordings: it draws timelines that fit the signal, the question and the task's habits in training, solves each, and gives the answer that suits most. _Segmenter-lm_ is the untagged oracle's language model, reading the one likeliest timeline. Neither sees the true timeline or query.
  On the paper's preset the network can read the marks of insertion, and the first reader can use the shortcuts of the next section. The hardened preset takes both away.

  #picture("segmenter")[Mean accuracy over tasks by the strict rule, with a segmenter trained on each preset.]
  #listing("segmenter_means")[The same numbers, in percent.]
  #picture("segmenter_timelines", width: 88%)[The first test sample of each length, with its true and its predicted timeline.]
  #picture("segmenter_errors")[What became of the true needles in the likeliest timeline.]
  #listing("segmenter_tasks")[The segmenter, task by task.]
]

= An audit of the benchmark

For each task and length, a forest learns to answer from a view that holds neither the signal nor any needle's activity: the question and clock; those and the background's labels; the number of needles; or their positions. We compare each with the best constant answer, by the lenient rule, on #run.settings.audit_samples test samples a cell.
The _hardened_ preset inserts seamlessly, keeps a quarter of the wordings for test, and changes the settings that give answers away.

#let gain(preset, view) = {
  let gains = rows("audit").filter(r => r.task == "mean" and r.preset == preset and r.view == view).map(r => float(r.gain))
  if gains.len() > 0 { fixed(100 * gains.sum() / gains.len(), 1) } else [–]
}
#for preset in ("paper", "hardened") [
  On the #preset preset, over all tasks and lengths, the question gains #gain(preset, "question") points, the background #gain(preset, "background") and the count #gain(preset, "count"); positions gain #gain(preset, "positions"), against #gain(preset, "random needle") for a needle picked at random.
]

#picture("audit")[What each view scores without solving the task.]
#listing("audit_means")[The mean over tasks: the constant's accuracy in percent, and each view's gain over it in points.]
#listing("hardened_difficulty")[The hardened preset's settings.]
#picture("ceiling")[The ceiling: how often the segmenter's network names a needle whose boundaries are given.]

= Data

A bout is a stretch of one activity with no gap in its labels or its clock. No participant is in two splits, in backgrounds or in needles.

#listing("cohort")[The cohort: #data.]
#picture("activities", width: 90%)[A few seconds of each activity.]
#picture("timelines", width: 90%)[The first participants' recordings, end to end.]
#picture("bout_lengths", width: 90%)[Lengths of bouts, against the context lengths of this run.]

= Insertion

A needle $bold(x)$ is moved to the local mean of its background, $bold(x)' = bold(x) - bold(mu)_"needle" + bold(mu)_"target"$, and is faded in and out along half a cosine. Where the sensor's values lie on a grid, the result is rounded back to it.

#picture("insertion_steps", width: 75%)[One insertion, with a needle longer than the benchmark's.]

The paper's check trains XGBoost on flattened windows, with and without a needle of the same activity. Its features are tied to positions, so we add detectors that are not: trees on shift-invariant energy features, and a small convolutional network.
Our _seamless_ insertion takes, of 32 crops, the one whose surroundings are most like the background's, and adds a fading offset so that both ends meet it. Every detector is trained anew on each method.

#let detected = rows("insertion").filter(r => r.status == "ok")
#let strongest(method) = detected.filter(r => r.method == method).map(r => r.context_seconds).dedup().map(seconds => {
  let best = detected.filter(r => r.method == method and r.context_seconds == seconds).sorted(key: r => float(r.auc)).last()
  [#fixed(best.auc, 2) at #seconds s (#fixed(best.ci_low, 2) to #fixed(best.ci_high, 2))]
}).join(", ", last: " and ")
#if detected.len() > 0 [
  On the paper's insertion, the paper's detector has an AUC of #detected.filter(r => r.method == "paper" and r.detector == "flattened").map(r => [#fixed(r.auc, 2) at #r.context_seconds s]).join(" and "), and the strongest has #strongest("paper"). On the seamless one the strongest has #strongest("seamless").
  A better detector may yet find it.
]

#picture("insertion_auc")[Detecting insertions, on held-out participants. The controls are a needle pasted in as it is, and the paper's insertion without rounding to the sensor's grid.]
#listing("naming_text")[Percent of #run.settings.insertion.train test needles whose activity trees name rightly, when they are cut out again at their true ends.]

= Tasks

One solver a task computes the gold answer from the finished timeline. A range is right if its intersection with the gold range is at least half their union. An answer that is empty, hedged or double is wrong.

By default we keep the shortcuts of the paper's construction: an anomalous sample has one needle more than a normal one, the answer to multi-hop is the outermost needle, and counting and comparison have no distractors.

#picture("figure01", width: 90%)[*Figure 1.* How a sample is made.]
#listing("table01")[*Table 1.* The tasks. Each has twenty wordings.]
#listing("table10")[*Table 10.* Difficulty in this run. Shares are of the context; the cap and the adjacency are in samples.]
#picture("stitching")[Where a split has too few long stretches of an activity, windows and needles are stitched from pieces.]
#listing("infeasible")[Cells that could not be built.]

#for (index, task) in (
  "Existence", "Localization", "Counting", "Ordering", "State query", "Antecedent", "Comparison", "Multi-hop",
  "Anomaly detection", "Anomaly localization",
).enumerate(start: 3) {
  picture("figure" + if index < 10 { "0" } + str(index), width: 88%)[*Figure #index.* #task.]
}

#if run.settings.train.len() > 0 [
  = Models

  Each model is trained on all tasks and lengths together, to write a rationale and then its answer. The rationales of this run come from #if run.settings.rationales == "template" [the solvers' own steps] else [#run.settings.endpoint.model].
  #if run.from_run != none [The checkpoints are those of the run #run.from_run.]

  #for (name, title) in (flamingo: "Flamingo", itformer: "ITFormer", oracle: "The oracle") {
    picture(name + "_architecture", width: 90%)[#title: architecture.]
    picture(name + "_learning", width: 80%)[#title: learning curves.]
    if has(name + "_gain.csv") {
      let points(value) = fixed(100 * float(value), 1)
      let body = rows(name + "_gain").map(row => (row.context_seconds, row.n, points(row.gain), points(row.ci_low) + " to " + points(row.ci_high)))
      figure(ruled(("Context (s)", "n", "Points", "Interval"), body), kind: table, caption: [#title: accuracy with the right signal, less that with another sample's.])
    }
  }

  #if has("table11.csv") [
    #figure(
      block(stroke: 0.4pt, inset: 7pt, align(left, text(8pt, rows("table11").first().Prompt))),
      kind: table,
      caption: [*Table 11.* The oracle's prompt. The untagged oracle gets it without the tags.],
    )
    #if run.settings.oracle.backbone == "builtin" [
      The built-in model reads a compact form of this prompt, in which a time is a place in the window and not a clock reading. It does no clock arithmetic, and its text looks much the same at every length, so a level curve for this oracle is partly by construction.
    ]
  ]
]

= Classification tables

#listing("table03")[*Table 3.* Natural windows with a majority activity.]
#listing("table04")[*Table 4.* Windows used.]
#listing("table05")[*Table 5.* Classes of the training windows.]
#listing("table06")[*Table 6.* Classes of the validation windows.]
#listing("table07")[*Table 7.* Classes of the test windows.]
#by-model("table08", model => [*Table 8,* #model: F1 of each class, in percent.])

= Table 2

#by-model("table02", model => [*Table 2,* #model: percent correct by the strict rule, with intervals.])
#by-model("table02_published", model => [*Table 2* beside the published one, #model: ours (lenient) / published (Capture-24, full size).])

#text(8pt)[
  Made from #if run.commit == none [a copy without version control] else [commit #run.commit], with seed #run.seed, on #run.hardware.cores cores#run.hardware.gpus.map(gpu => " and " + gpu).join().
  Capture-24 is by Chan et al. (2024), doi:10.1038/s41597-024-03960-3. selfBACK is by Sani, Massie, Wiratunga and Cooper (2017), doi:10.24432/C5SK65.
]
