#import "style.typ": *

#let readers = anchored.filter(model => reading(model) != ())
#let helps = "flamingo-anchored" in readers and "flamingo" in originals and reading("flamingo") == ()
#let ends(model) = listed((means(model).first(), means(model).last()).dedup().map(row => [#scored(row) at #at(row)]))
#let answer = if anchored != () [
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

#let ablation = {
  let arms = rows("anchoring_means", part: "ablation").sorted(key: row => row.accuracy)
  let (whole, paper) = ("whole", "paper").map(name => where(arms, model: name))
  let removed = arms.filter(row => row.model.starts-with("no-"))
  let part(row) = row.model.slice(3).replace("terse", "terse text")
  if whole != () [
    #let whole = whole.first()
    #let (matter, unclear) = (true, false).map(below => removed.filter(row => (row.ci_high < whole.ci_low) == below))
    *Which part does it?* The anchored models differ from the original's in many ways, training included. So we take one part away at a time, in runs at #at(whole) with the same samples and nearly the same steps of the language model (#fig("anchoring_ablation")). The whole recipe scores #scored(whole).
    #if matter != () [It falls to #listed(matter.map(row => [#percent(row.accuracy) without #part(row)])).]
    #if unclear != () [We find no clear loss without #unclear.map(part).join(", ", last: " or ").]
    #for row in paper [
      With the original's encoder it scores #scored(row), against #percent(row.blind) blind.
      #if row.ci_low <= row.blind and whole.ci_low > whole.blind [So the same training of the language model does not make that encoder read, though it had no steps of teaching and far more training might.]
    ]
    #if matter.any(row => row.model == "no-timelines") and matter.any(row => row.model == "no-anchors") [We suspect that the loss on the text is too weak a teacher. Only a few of its tokens depend on the signal, and they cannot reward a latent until it has found where to look.]
  ]
}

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

  #ablation

  #picture("anchoring_ablation", placement: auto)[*Taking the anchored Flamingo apart.* The shorter a bar is than _whole_, the more the missing part mattered. _Paper_ has the original's encoder, and the circles are each run's shuffled control. Each run has one seed.]

  #segmenter
]
