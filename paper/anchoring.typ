#import "style.typ": *

#let readers = anchored.filter(model => reading(model) != ())
#let ends(model) = listed((means(model).first(), means(model).last()).dedup().map(row => [#scored(row) at #at(row)]))
#let arm(name) = rows("factors_means", arm: name).at(0, default: none)
#let effect(name) = rows("factors_contrasts", contrast: name).find(row => row.ci_low != "")
#let (papers, ours, untaught, taught, more) = (
  "teaching, with the paper's encoder", "teaching, with ours", "our encoder for the paper's, untaught",
  "our encoder for the paper's, taught", "the encoder's effect less that of teaching",
).map(effect)
#let tested = none not in (papers, ours, untaught, taught, more)
// The rules that notebook 14 sets before the run.
#let reads(name) = arm(name).lead != "" and arm(name).lead > 0
#let (encoder-matters, teaching-matters) = ((untaught, taught), (papers, ours)).map(pair => tested and pair.any(row => row.ci_low > 0))

#let corners = ("paper", "paper-taught", "no-timelines", "whole").map(arm)
// Only a profile with budgets evens out the arms' times.
#let (least, most) = if tested { (calc.min, calc.max).map(end => end(..column(corners, "cpu_seconds"))) } else { (0, 0) }
#let even = most <= 1.2 * least

#let answer = if tested [
  With #span((least, most), form: count)~s of CPU time a model, our encoder in place of the original's changes accuracy by #change(untaught), and teaching it from timelines by a further #change(ours, unit: ""). Teaching the original's encoder changes it by #change(papers, unit: "").
] else if anchored != () [
  With an encoder whose latents are tied to places in the window and taught from timelines, #titles.at(anchored.first().trim("-anchored", at: end)) scores #percents(column(means(anchored.first()), "accuracy"))#if anchored.first() not in readers [, which is not clearly above its controls].
]

#let scores = if anchored != () {
  for model in anchored [
    #capital(titles.at(model)) scores #ends(model), against #percents(column(means(model + "-shuffled"), "accuracy")) shuffled. It reads the signal at #if reading(model) == () [no length] else if reading(model) == means(model) [every length that it was scored on] else { listed(reading(model).map(at)) }.
  ]
  let own = means(anchored.first())
  if own.last().ci_low > own.first().ci_high and "duration_seconds" not in repr(settings.difficulty) [
    The rise with length does not show that long windows are easy to search: the needles at #at(own.last()) last about #count(own.last().context_seconds / own.first().context_seconds) times as long as those at #at(own.first()).
  ]
  let weak = by-length(where(cells, model: anchored.first(), task: "existence")).filter(cell => cell.ci_low <= 0.5)
  if weak != () and anchored.first() in readers [On existence, #titles.at(anchored.first()) cannot be told from a coin toss at #listed(weak.map(at)). ]
  parbreak()
  for row in rows("anchoring_means", part: "hardened") [
    Trained further under the hardened preset, the anchored Flamingo scores #scored(row) there at #at(row), against #percent(row.shuffled) shuffled and #percent(row.blind) blind#if where(own, context_seconds: row.context_seconds).any(other => other.ci_low > row.ci_high) [. That is below its #percent(where(own, context_seconds: row.context_seconds).first().accuracy) on the original's construction, part of which may therefore come from shortcuts or from the marks of insertion].
  ]
}

#let grid = if tested {
  let whole = arm("whole")
  let beside(name) = [#scored(arm(name)) against #percent(arm(name).shuffled) shuffled]
  [
    *Encoder or teaching?* Those models differ from the original's in their encoder, their teaching, their width and their samples. So we train a grid of smaller Flamingos at #at(whole): each encoder with and without teaching, with the same width, latents, language model and #count(whole.samples) samples, for #counted(whole.seeds, "seed") (#fig("factors")). The original's encoder and ours get #if even [about the same] else [unequal] CPU time, #span((least, most), form: count)~s an arm#if corners.sorted(key: row => row.cpu_seconds).last().arm == "paper" [, with the most for the original's untaught one]. In that time our untaught arm takes #count(arm("no-timelines").steps) steps of the language model, and the original's #count(arm("paper").steps). We fit the original's encoder to the grid by joining its axes' latents, and it has no pretraining. Every arm has the terse text and the drills, which come from timelines too, and teaching includes aligning and freezing. Differences are paired, on #count(whole.n) test samples, and their intervals cover seeds, people and samples. We set the rules before the run: an arm _reads_ if it leads both _blind_, at #percent(whole.blind), and its shuffled control.

    The original's encoder scores #beside("paper"), so it #if reads("paper") [reads] else [is not shown to read]. Ours in its place changes accuracy by #change(untaught) untaught, and by #change(taught, unit: "") taught. Teaching changes it by #change(ours, unit: "") with our encoder, and by #change(papers, unit: "") with the original's.
    #if encoder-matters and teaching-matters [So both matter] else if encoder-matters [So the encoder matters, and teaching is not shown to] else if teaching-matters [So teaching matters, and the encoder is not shown to] else [So neither is shown to matter]#if more.ci_low > 0 [. At this budget, and as a mean over both encoders, the encoder matters more] else if more.ci_high < 0 [. At this budget, and as a mean over both encoders, teaching matters more] else [, and we cannot tell which matters more]: the encoder's mean effect less that of teaching is #change(more).
    #if arm("paper-taught").teaching_steps < whole.teaching_steps [A budget of time is hard on the original's encoder, whose steps are dearer: it buys #count(arm("paper-taught").teaching_steps) steps of teaching, against #count(whole.teaching_steps) for ours.]

    #picture("factors", placement: auto)[*The encoder, and its teaching.* A filled bar is an encoder that was taught from timelines, and a circle is the arm's shuffled control. On the right is the first seed of each untaught arm; much of that loss is on words that need no signal.#if arm("paper-longer") != none [ The longer run has one seed.]]

    #let (gain, behind) = ("the longer run for the paper's", "the longer run for ours, untaught").map(effect)
    #if gain != none [
      #let longer = arm("paper-longer")
      *Did it only need longer?* With #fixed(longer.cpu_seconds / arm("paper").cpu_seconds, 1) times the CPU time and #count(longer.samples) samples, one run of the original's untaught encoder scores #beside("paper-longer"). It differs by #change(gain) from the short runs, and by #change(behind, unit: "") from our untaught encoder.
      #if not reads("paper-longer") [So that much training is not enough, which says nothing of the original's far larger budget.] else if behind.ci_high < 0 [So by the grid's paired rule it reads, and it is still behind. Its lead over the better control may be as small as #points(longer.lead) points, on an interval that leaves out the variation between trainings. We cannot say whether far more training would close the gap.] else [So it may only have needed longer.]
    ]

    #let (bare, helped, lift) = ("Chronos for our encoder, untaught", "Chronos for our encoder, taught", "teaching, with Chronos").map(effect)
    #if none not in (bare, helped) [
      *A pretrained encoder.* Later versions of the original use a frozen Chronos @ansari2024. We try #raw(settings.anchored.ablation.chronos) on each axis, with the level and the scale that it hides, and train three convolutions after it for as many steps as our encoder. Untaught it scores #beside("chronos"), and taught #beside("chronos-taught"). In place of our encoder, it changes accuracy by #change(bare) and #change(helped, unit: ""). Its pretraining is not counted, so this is no comparison at equal compute.
    ]

    #let (free, bare) = ("taking the anchors away", "taking the statistics away").map(effect)
    #if none not in (free, bare) [Within our taught encoder, taking the anchors away changes accuracy by #change(free), and raw rows in place of the statistics by #change(bare, unit: ""). #if free.ci_high >= 0 [So with this much teaching, we do not find that the anchors are what helps.]]
  ]
} else [This run does not train the grid of encoders and teaching, so it cannot say which of the two matters.]

#let segmenter = if means("segmenter") != () [
  *A reference without a language model.* The _segmenter_ is a U-Net @ronneberger2015 that labels frames, followed by our solver. It scores #ends("segmenter"). It is given far more than the others (#tab("given")): frame labels, a parser of our questions and the solver#{
    let longest(model) = column(where(cells, model: model, context_seconds: means("segmenter").last().context_seconds), "n_train")
    let (own, other) = ("segmenter", "flamingo").map(longest)
    if own != () and other != () and other.first() > 0 and own.first() >= 2 * other.first() [, and #count(own.first() / other.first()) times Flamingo's samples at the longest length]
  }.
  It can also learn its preset's shortcuts#if means("segmenter-shuffled") == () [, and this run has no shuffled control to show what they are worth] else [; with shuffled signals it scores #percents(column(means("segmenter-shuffled"), "accuracy"))].
  #if means("segmenter-lm") != () [When the oracle's language model reads its likeliest timeline, in place of the parser and the solver, the score is #percents(column(means("segmenter-lm"), "accuracy"))#if means("segmenter-lm-shuffled") != () [, against #percents(column(means("segmenter-lm-shuffled"), "accuracy")) shuffled].]
]

#let section = if anchored == () [
  This run has no mean score for an anchored model, so it leaves the question open.

  #segmenter
] else [
  Our _anchored_ models are still language models that get the signal as vectors and write their own answers. Three things change in the encoder. It describes a fixed number of frames by _statistics_ (levels, changes and spectra), followed by a few _convolutions_. Each latent is _anchored_ to a stretch of the window, by a fixed bias on its attention. And the encoder is first taught, from the _timelines_ of training samples, to say what is at each place; it is then frozen. The language model may also get an _alignment_ of latents with words, _terse text_ with one token for a time, and _drills_, which are further questions about a training timeline.

  #scores

  #grid

  #segmenter
]
