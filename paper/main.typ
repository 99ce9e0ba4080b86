#import "style.typ": *
#show: report

#let people = run.dataset.participants
#provenance[, with the #run.settings.preset preset: #run.dataset.hours hours from #people.values().sum() people, of whom #people.train train, #people.val validate and #people.test test]

= Summary

TS-Haystack [1] hides short activities, the needles, in up to two hours of wrist acceleration, and asks language models ten kinds of question about them. Its authors argue that compressing a signal helps a model to name a whole window and stops it finding a needle. Their models stay near a guess, while an oracle that is given the true timeline as text averages a published #fixed(100 * published.oracle.mean, 1)%.

We rebuilt the benchmark, both architectures and the oracle, and put each claim to a test. #finding("claims") We then go beyond the paper in three ways: a model that first segments the signal and then reasons, stronger tests of whether an insertion can be seen, and an audit of what can be scored without solving a task.

#picture("figure02", width: 92%)[*Figure 2.* The two halves of the paper's thesis: naming the activity of a whole window, and finding needles in it.]

= Method

*Data.* A bout is a stretch of one activity with no gap in its labels or its clock. #finding("data") No participant is in two splits, in backgrounds or in needles. Where a split has too few long stretches of an activity, we stitch them from pieces, and say so.

*Insertion.* A needle $bold(x)$ is moved to the local mean of its background, $bold(x)' = bold(x) - bold(mu)_"needle" + bold(mu)_"target"$, and is faded in and out along half a cosine. Where the sensor's values lie on a grid, the result is rounded back to it.

*Tasks.* For each task, one solver computes the gold answer from the finished timeline. A range is right if its intersection with the gold range is at least half their union. An answer that is empty, hedged or double is wrong. #finding("tasks")

*Models.* Flamingo [4] resamples each axis to a fixed number of latents, which the language model reads through gated cross-attention. ITFormer [5] attends over all patches, and hands on a short prefix that knows the question. The oracle is Flamingo with the true timeline in its prompt; the untagged one is not told which bouts were inserted. Each trains on all tasks and lengths together, to write a rationale and then its answer. The rationales of this run come from #if run.settings.rationales == "template" [the solvers' own steps] else [#run.settings.endpoint.model].

*Controls.* _Chance_ guesses uniformly. _Blind_ learns from the question and the clock and never sees the signal, so it is the line to beat. The _solver_ reads the true timeline, and checks the benchmark against its scorer. A _shuffled_ model is scored with another sample's signal.

#picture("figure01", width: 78%)[*Figure 1.* How a sample is made.]
#listing("table01")[*Table 1.* The tasks. Each has twenty wordings.]

= Results

== Retrieval

#finding("flamingo") #finding("itformer") #finding("oracle")

#models-table
#retrieval-means
#picture("heat_maps", width: 94%)[Accuracy by task and length, by the strict rule. Table 2, at the end, has the intervals.]
#picture("needles", width: 90%)[Accuracy by the needle's place and duration, on the samples that turn on one needle. All lengths are pooled.]
#picture("needle_maps", width: 90%)[Accuracy by the needle's place and the context length.]

== Classification

A window takes the activity that covers most of it, and is resampled to 50 Hz. Each language model learns the lengths in turn, shortest first. These intervals come from resampling the #people.test test participants. #finding("classification")

#picture("figure02a", width: 90%)[*Figure 2a.* Classification against context length.]
#listing("table09")[*Table 9.* Classification, in percent. Published rows are for Capture-24 and full-size models, on natural windows.]
#picture("confusion")[Confusion matrices.]

== Compression and cost

Length and compression rise together in the paper. Varying the number of latents at one length separates them.

#picture("compression", width: 90%)[Flamingo's scores against compression.]
#picture("cost", width: 90%)[Time and memory of each encoder alone, at the paper's layer sizes, for one signal in single precision. A line ends where the next length was not tried.]

#let fits = if has("cost_fits.csv") { rows("cost_fits") } else { () }
#if fits.len() > 0 { figure(
  ruled(
    ("Encoder", "Attention", "Pass", "Fitted over (s)", "Time exponent", "Memory exponent"),
    fits.map(r => (r.encoder, r.attention, r.pass, r.fitted_from + " to " + r.fitted_to, fixed(r.time_exponent, 2), fixed(r.memory_exponent, 2))),
  ),
  kind: table,
  caption: [Growth with length: an exponent of 1 is linear, and 2 is quadratic.],
) }

#for r in fits.filter(r => r.outgrows_at_seconds != "") [
  With #r.attention attention, training ITFormer on the paper's batches would outgrow a #published.card_gb GB card at about #fixed(float(r.outgrows_at_seconds) / 60, 0) minutes of context, extrapolated from #r.fitted_to s.
]
The paper reports running out of memory at #(published.itformer_out_of_memory_points / 100) s and beyond.

== The paper, claim by claim

Each claim of the abstract and of section 4 is a quantity and a range. It holds if our whole interval lies in that range, and does not hold if none of it does. A verdict is about this run's data and model sizes. None rests on stitched classification windows, or on two lengths with very different amounts of training. No claim holds for a model that is at the level of _blind_.

#listing("claims_text", columns: (1.9fr, 1.9fr, 0.9fr, auto, 1.2fr, 1.9fr, 1.2fr, 1.9fr))[Claims, with retrieval by the lenient rule. _Ours_ is on the paper's architectures, and _anchored_ on their anchored versions, whose encoders were taught from timelines.]
#listing("errata", columns: (1fr, 1.5fr))[Statements of the paper that do not match its own tables.]

#if has("retrieval/anchored.csv") and has("anchoring_scores.svg") [
  = Making the architectures read

  The _anchored_ models are still language models that get the signal as vectors and write their own answers. Their encoders describe a fixed number of frames by statistics, tie each latent to a place in the window, and are first *taught from the timelines of training samples* to say what is there. The paper's models had only rationales. All of this is a finding about the models of this run.

  #finding("anchoring")

  #picture("anchoring_scores")[Mean accuracy over tasks by the strict rule, beside the controls.]
  #picture("anchoring_tasks")[Each task's accuracy, and how often the model gives its commonest answer.]
  #picture("anchoring_attention", width: 88%)[Where free and anchored latents look in one window, above its signal and its timeline.]
  #if has("anchoring_ablation.svg") { picture("anchoring_ablation", width: 88%)[One ingredient taken away at a time, in smaller runs on the same samples. The arm _paper_ has the paper's encoder. Each arm has one seed.] }
]

#if has("length.svg") or has("scanner.svg") [
  = What length does

  The paper's needles are a share of their window, so a needle covers as many latents at every length. Here they also keep their length in seconds. An anchored Flamingo reads the window in tiles, at one resolution, and its latents are either fixed in number or grow with the window. Each length and arm has a model of its own, with the same training, on existence, localization and counting. #finding("length")

  #picture("length")[Accuracy against length, for the two kinds of needle.]
  #picture("length_compression")[Accuracy against the latents that a needle covers. Joined points differ in their number of latents alone. The probe is linear, and is told where to look.]
  #listing("length_contrasts")[Differences of mean accuracy, in points. Intervals cover the test samples, and not the training seed.]
  #picture("scanner")[The _scanner_: the segmenter of the next section, slid along the recording. It learns from timelines, recognises our wordings and uses the solver. Mean of ten tasks.]
  #picture("folds")[The anchored Flamingo under other splits and seeds, by the person whose recording is the background.]
]

#if has("transfer.svg") [
  = Natural events

  We cut windows from an ECG as it was recorded, and ask about its odd beats. We also insert such beats as the paper would, train on each benchmark, and test on both. #finding("natural")

  #picture("natural")[Accuracy on natural events, for the models that learnt from them.]
  #picture("transfer")[Training on one kind of event, and testing on both. Intervals on the left resample people, and on the right samples.]
]

#if has("segmenter.svg") [
  = Segment, then reason

  A U-Net labels each of #run.settings.segmenter.frames frames of a window, and a decoder turns the labels into timelines. The _segmenter_ recognises our question wordings: it draws timelines that fit the signal, the question and how the task laid out its needles in training, solves each, and gives the answer that suits most. _Segmenter-lm_ is the untagged oracle's language model, reading the one likeliest timeline. Neither sees the true timeline or query.
  On the paper's preset the network can read the marks of insertion, and the segmenter can use the shortcuts that the audit finds. The hardened preset weakens both, without removing them.

  #finding("segmenter")

  #picture("segmenter")[Mean accuracy over tasks by the strict rule, with a segmenter trained on each preset.]
  #listing("segmenter_means")[The same numbers, in percent.]
  #picture("segmenter_timelines", width: 88%)[The first test sample of each length, with its true and its predicted timeline.]
  #picture("segmenter_errors")[What became of the true needles in the likeliest timeline.]
  #listing("segmenter_tasks")[The segmenter, task by task.]
]

= Can an insertion be seen?

The paper's check trains XGBoost on flattened windows, with and without a needle of the same activity. Its features are tied to positions, so we add detectors that are not: trees on shift-invariant energy features, and a small convolutional network.
Our _seamless_ insertion takes, of up to 32 crops, the one whose surroundings are most like the background's, and adds a fading offset so that both ends meet it. Every detector is trained anew on each method.

#finding("insertion") A better detector may yet do better.

#picture("insertion_auc")[Detecting insertions, on held-out participants. The controls are a needle pasted in as it is, and the paper's insertion without rounding to the sensor's grid.]
#listing("naming_text")[Percent of #run.settings.insertion.train test needles whose activity trees name rightly, when they are cut out again at their true ends.]

= An audit of the benchmark

For each task and length, a forest learns to answer from a view that holds neither the signal nor any needle's activity: the question and clock; those and the background's labels; the number of needles; or their positions. We compare each with the best constant answer, by the lenient rule, on #run.settings.audit_samples test samples a cell.
The paper's construction has shortcuts, which we keep by default: an anomalous sample has one needle more than a normal one, the answer to multi-hop is the outermost needle, and counting and comparison have no distractors. The _hardened_ preset inserts seamlessly, keeps a quarter of the wordings for test, and changes the settings that give answers away.

#finding("audit")

#picture("audit")[What each view scores without solving the task.]
#listing("audit_means")[The mean over tasks: the constant's accuracy in percent, and each view's gain over it in points.]
#listing("hardened_difficulty")[The hardened preset's settings.]
#picture("ceiling")[The ceiling: how often the segmenter's network names a needle whose boundaries are given.]

= Limits

#if run.dataset.name != "capture24" [- The paper uses Capture-24, a day of ordinary life from each person. This run does not, so levels cannot be compared with the published ones.]
#if scaled-down [- A scaled-down model that differs from the paper's refutes nothing. Table 2 gives the number of training samples at each length; where it drops, so may accuracy, for that reason alone.]
#if run.settings.oracle.backbone == "builtin" [- The built-in model reads a time as a place in the window, and not as a clock reading. It does no clock arithmetic, and its text looks much the same at every length, so a level curve for its oracle is partly by construction.]
- A stitched window may repeat its signal, and says less about a real day than an unbroken one.
- There is one seed and one split, with #people.test test participants. Intervals for retrieval are over samples, and cover neither.
- The segmenter relies on needles being a share of their window, and on our wordings.
- We start from neither OpenTSLM's pretraining nor that of ITFormer's encoder.

= References

#set enum(numbering: "[1]")
+ _TS-Haystack: A Multi-Scale Retrieval Benchmark for Time Series Language Models._ The authors' generator is at github.com/AI-X-Labs/TS-Haystack.
+ Chan et al. (2024). The Capture-24 data set. doi:10.1038/s41597-024-03960-3.
+ Sani, Massie, Wiratunga and Cooper (2017). The selfBACK data set. doi:10.24432/C5SK65.
+ Langer et al. (2025). OpenTSLM, whose Flamingo variant the paper uses.
+ Wang et al. (2025). ITFormer.
+ Weiss (2019). The WISDM smartphone and smartwatch data set. doi:10.24432/C5HK59.
+ Moody and Mark (2001). The MIT-BIH Arrhythmia Database. doi:10.13026/C2F305.

The recordings of [2], [3], [6] and [7] were made and labelled by their authors.

#counter(heading).update(0)
#set heading(numbering: "A.1")

= Data and samples

#listing("cohort")[The cohort: #data.]
#picture("activities", width: 90%)[A few seconds of each activity.]
#picture("timelines", width: 90%)[The first participants' recordings, end to end.]
#picture("bout_lengths", width: 90%)[Lengths of bouts, against the context lengths of this run.]
#picture("insertion_steps", width: 75%)[One insertion, with a needle longer than the benchmark's.]

#listing("table10")[*Table 10.* Difficulty in this run. Shares are of the context; the cap and the adjacency are in samples.]
#picture("stitching")[Where a split has too few long stretches of an activity, windows and needles are stitched from pieces.]
#listing("infeasible")[Cells that could not be built.]

#for (index, task) in (
  "Existence", "Localization", "Counting", "Ordering", "State query", "Antecedent", "Comparison", "Multi-hop",
  "Anomaly detection", "Anomaly localization",
).enumerate(start: 3) {
  picture("figure" + if index < 10 { "0" } + str(index), width: 88%)[*Figure #index.* #task.]
}

#for file in run.files.filter(file => file.starts-with("task_") and file.ends-with(".svg")) {
  picture(file.trim(".svg", at: end), width: 88%)[A task that the run's settings add.]
}

#if run.settings.train.len() > 0 [
  = Models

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

#table2
