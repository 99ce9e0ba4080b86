// The PDF of `make paper`. A sentence that depends on a result is chosen by that result, so it is true in any run.
#import "style.typ": *
#import "reproduction.typ"
#import "anchoring.typ"
#import "length.typ"
#import "day.typ"
#import "natural.typ"
#show: report.with("Rebuilding TS-Haystack: what models read, and what length loses")

#let people = run.dataset.participants
#let cohort = record("data")
#let on-wrist = cohort.at("sensor", default: "") == "wrist accelerometer"
#let source = (selfback: [ @sani2017], wisdm: [ @weiss2019]).at(run.dataset.name, default: none)
#let their-means(..models) = percents(
  csv("published/table2.csv").filter(line => line.first() in models.pos() and line.at(1) == "average")
    .map(line => line.slice(2)).flatten().filter(text => text != "").map(text => float(text) / 100),
)
#let repeated = by-length(where(cells, model: "blind"))
#let repeated = where(repeated, context_seconds: repeated.last().context_seconds)

#pad(x: 1.2cm, text(9.5pt)[
  *Abstract.* TS-Haystack hides short activities in long sensor recordings and asks language models about them. Its authors conclude that compressing a signal helps classification and hinders retrieval. We rebuild the benchmark and its models, add controls that show whether a model uses its signal at all, and test them on #data#if scaled-down [ with language models that are scaled down].
  #reproduction.answer #anchoring.answer #length.answer #day.answer
])
#provenance

= Introduction

A sensor at 100 Hz writes more than eight million rows a day, and the event that matters may last seconds. A language model cannot read so many rows, so an _encoder_ first compresses them into a few vectors, the _latents_. TS-Haystack @zumarraga2026, which we call _the original_, asks what that costs. It inserts short activities, the _needles_, into up to two hours of acceleration from Capture-24#if on-wrist [ @chan2024], and poses ten kinds of question about them. As windows grow from 2.56 s to 15 min, its Flamingo model names a whole window better and finds needles worse. An _oracle_ that is given the true timeline as text averages a published #percent(published.oracle.mean), so the authors place the bottleneck in the encoder.

The published mean scores in retrieval, however, are #their-means("flamingo", "itformer"), and no model is scored without its signal. A fall with length can be blamed on compression only if the model read the signal at some length, and only if length changes nothing else. We therefore ask four questions:

+ Does the benchmark reproduce, and where can it be passed without reading (@reproduction)?
+ What makes a small model read the signal: the encoder, or the teaching (@anchoring)?
+ Does compression lose a needle (@length)?
+ Can a language model find seconds in a day (@day)?

One command, `make paper`, makes every number and picture here. Its notebooks show each method by hand, and hold the further results that we have no room for.

= Related work

*Needles in haystacks.* Hiding a fact in a long text is a common test of a language model's context @kamradt2023. BABILong @kuratov2024 and RULER @hsieh2024 add reasoning over several facts, and find that models use much less context than they accept. In those tests a needle keeps its size as the haystack grows. The original carries the idea to signals, but lets needles grow with the window. We follow its version with the subtitle _A Multi-Scale Retrieval Benchmark_; later versions add other signals and an agent with tools, and we do not test them.

*Language models for signals.* OpenTSLM @langer2025 adapts Flamingo @alayrac2022: a Perceiver resampler @jaegle2021 compresses patches of the signal into a fixed number of latents, which the text reads through gated cross-attention. ITFormer @wang2025 attends among all patches, and hands on a short prefix that has seen the question. These are the original's two architectures, and ours.

*Controls and shortcuts.* Models often answer from regularities of a benchmark and not from its inputs @geirhos2020. In visual question answering the question alone can predict much of the answer @goyal2017, and in forecasting, removing the language model from several methods did not harm them @tan2024. Our controls apply such tests to retrieval. Our reference model separates perception from reasoning, as neural-symbolic systems do @yi2018.

= Method

*Data.* This run uses #data#source: #run.dataset.hours hours from #people.values().sum() people, of whom #people.train train, #people.val validate and #people.test test. No person is in two splits, as a background or as a needle. A _bout_ is an unbroken stretch of one activity#if "max" in cohort [; there are #cohort.activities.len() activities, and the longest bout lasts #count(cohort.max)~s]. Where no recording fits a sample, we _stitch_ one from pieces. At #at(repeated.first()), #count(100 * mean(column(repeated, "stitched")))% of test samples are stitched, and #count(100 * mean(column(repeated, "repeated")))% of a window's signal repeats itself.
#if run.dataset.name == "selfback" and people.values().sum() == 34 [Our copy has 34 people and comes from the repository `rgu-selfback/Datasets` on GitHub. The official archive has 33, so a run on it will give somewhat different numbers.]

*Benchmark.* A needle is cropped from a bout, moved to the local mean of its background and faded in and out, as in the original#if drawn("figure01") [ (#fig("figure01"))]. One _solver_ computes every gold answer from the finished timeline. The tasks ask whether, when and how often an activity occurs, what came before it, and whether it is out of place. A _cell_ is one task at one length, and has up to #count(settings.sizes.test) test samples. A time range is right if its intersection with the gold range is at least half their union. An empty, hedged or double answer is wrong. Our _strict_ rule also needs the right name of an anomaly; beside published numbers we use the original's _lenient_ rule, which does not. Our _paper_ preset follows the original, and our _hardened_ preset closes shortcuts that we found in it. Results are for the #settings.preset preset unless we say otherwise.

*Models.* #tab("given") lists the models and what each is given, which differs a great deal. A language model learns all tasks and lengths together, and writes a rationale before its answer. The rationales of this run come from #if settings.rationales == "template" [the solver's own steps] else [#printable(settings.endpoint.model)].
#if settings.flamingo.backbone == "builtin" [Our built-in language model has three layers and is trained from nothing. It writes a time as a place in the window, and does no clock arithmetic.]
@settings has the settings, the compute and our differences from the original.

#let givens = (
  blind: ("questions and gold answers", "the question and the clock"),
  flamingo: ("rationales", "the signal and the question"),
  itformer: ("rationales", "the signal and the question"),
  flamingo-anchored: ("rationales, and timelines for the encoder and the drills", "the signal and the question"),
  itformer-anchored: ("rationales, and timelines for the encoder and the drills", "the signal and the question"),
  segmenter: ("a label for every frame, and how each task lays out its needles", "the signal, a parser of our wordings, and the solver"),
  oracle: ("rationales", "the true timeline as text, the signal and the question"),
  event-reader: ("timelines, for all three of its parts", "the signal and the question"),
  scanner: ("as the segmenter", "as the segmenter"),
)
#let scored-cells = cells + rows("day", model: ("event-reader", "scanner"), status: "ok")
#let given-line((model, (learns, sees))) = {
  let own = where(scored-cells, model: model)
  let (size, trained) = (own.first().model_size.match(regex("[0-9.,]+ [MB] ")), column(own, "n_train").filter(n => n > 0))
  (model, learns, sees, if size == none { "–" } else { size.text.trim() }, if trained == () { "–" } else { span(trained, form: count) })
}
#ruled(
  "given", ("Model", "Learns from", "Is given in a test", "Parameters", "Trained on, a cell"),
  givens.pairs().filter(((model, _)) => where(scored-cells, model: model) != ()).map(given-line),
  columns: (auto, 1fr, 1fr, auto, auto), placement: auto,
)[*What each model is given.* Those that learn from timelines or labels have help that the original's models did not. Where the number of training samples is a range, it depends on the length.]

*Controls and intervals.* _Blind_ learns the likeliest answer from the question and the clock. A _shuffled_ model is given the signal of another sample of the same cell. We say that a model _reads the signal_ at a length if its whole interval lies above the intervals of both. Retrieval intervals are Wilson's, over test samples. They are too narrow for a claim about new people or another training run:
#if "test_bouts" in cohort [every test sample is cut from the same #count(cohort.test_bouts) bouts of #people.test people,] else [all test samples come from #people.test people,]
and each model was trained once, unless we say otherwise. The grid of @anchoring and the study of @length have intervals that also cover people and seeds, by the jackknife. Those of @day cover seeds.

= Does the benchmark reproduce? <reproduction>
#reproduction.section

= What makes a small model read the signal? <anchoring>
#anchoring.section

= Does compression lose a needle? <length>
#length.section

= Can a language model find seconds in a day? <day>
#day.section

= Discussion

*Score a model without its signal.* Seven of the ten tasks can be answered with a Yes, a No, a small number or one of a few names, so a model can do much without looking. Here _blind_ scores #percents(column(means("blind"), "accuracy")), and uniform guessing #percents(column(means("chance"), "accuracy")). The original's Flamingo averages a published #their-means("flamingo"), on other data. We cannot say how much of that it read, and a shuffled control would say so at the cost of one more evaluation.

#if anchoring.encoder-matters or anchoring.teaching-matters [
  *A failure to read need not be a loss to compression.* The same language model, behind the same number of latents, reads far more or less as its encoder and that encoder's training change. So a large gap to the oracle need not show what latents can hold. Teaching needs timelines, which a generated benchmark has for nothing and most real data lacks. We do not know whether a large pretrained language model needs it.
]

*Keep the needle's size fixed.* When a needle is a share of its window, it covers as many latents in two hours as in ten seconds, and it holds more signal. Such a benchmark varies the time scale, but never makes the needle a smaller part of the haystack. A test of long contexts should keep needles in seconds, and vary the latents at one length.
#if length.both-fall [When we do so, accuracy also falls where the latents grow with the window. So with our number of samples, the original's advice to keep temporal detail is not enough. A longer window has more places that look like a needle, and it may need more samples than ours had. Our experiment does not separate those two causes.]

*Check inserted needles against natural ones.* Insertion gives exact labels and any number of samples. It can also leave marks and change what a needle looks like, so a score on inserted needles is evidence about natural events only as far as the two have been compared.
#natural.answer
#if natural.one-way [A model that had learnt natural events did poorly on inserted ones, so the benchmark could also underrate a useful model (@natural).]

= Limits

#if run.dataset.name != "capture24" [- The original uses Capture-24, a day of ordinary life from each of 151 people. This run does not, so its levels cannot be compared with the published ones.]
#if scaled-down [- Our language models are thousands of times smaller than the original's. Where they differ from it, they refute nothing.]
#if run.hardware.gpus == () [- This run used no GPU, and none of its results is for the original's full-size training.]
- We start from neither OpenTSLM's pretraining nor that of ITFormer's encoder, and we lack the original's samples, rationales and split.
- With #counted(people.test, "test participant") and one training run for most models, a difference of a few points says little.#if rows("folds_text").any(row => row.Fold not in (0, "all")) [ Only the event reader and the scanner were also trained on other splits.]
- A stitched window has seams and may repeat its signal. It says less about a real day than an unbroken one.
- The anchored models, the event reader, the segmenter and the scanner learn from timelines. They show what is possible with that help, and are no fair rivals to the original's models.

The recordings were made and labelled by the authors of each data set. This work is independent of the original's authors.

#references
#pagebreak(weak: true)
#include "appendix.typ"
