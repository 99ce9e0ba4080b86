#import "style.typ": *

#let facts = record("natural_data")
#let score(model, trained, tested) = by-length(rows("transfer", model: model, trained_on: trained, tested_on: tested)).filter(row => row.ci_low != "")
// Only the lengths that both benchmarks have.
#let shared = column(score("blind", "inserted", "inserted"), "context_seconds")
#let compared(..keys) = where(score(..keys), context_seconds: shared)
#let models = ("scanner", "flamingo-anchored").filter(model => compared(model, "natural", "natural") != ())
#let contrast(model, tested, name) = rows("transfer_contrasts", model: model, tested_on: tested, contrast: name).find(row => row.ci_low != "")
#let paired = models.filter(model => ("same - blind", "other - blind", "other - shuffled", "other - same").all(name => contrast(model, "natural", name) != none))
// The rules that notebook 16 sets before the run.
#let carried(model) = ("other - blind", "other - shuffled").all(name => contrast(model, "natural", name).ci_low > 0)
#let lost(model) = contrast(model, "natural", "other - same").ci_high < 0
#let reverse = models.map(model => (model, contrast(model, "inserted", "other - same"))).filter(pair => pair.last() != none)
#let one-way = reverse.any(((_, row)) => row.ci_high < 0)
#let leads(name) = span(paired.map(model => contrast(model, "natural", name).points / 100))

#let answer = if paired != () [
  On natural events in #facts.data, models that trained on such events lead the blind baseline by #leads("same - blind") points, and models that trained on inserted ones by #leads("other - blind").
  #let leading = paired.map(model => ("same - blind", "other - blind").map(name => contrast(model, "natural", name))).flatten()
  With #counted(facts.people.test, "test participant"), #leading.filter(row => row.ci_low <= 0).len() of those #leading.len() leads may be nought#if not paired.any(lost) [, and we cannot tell the two trainings apart].
]

#let section = if models == () [
  This run leaves the study out. It needs a scanner or an anchored Flamingo and, in the larger profiles, the MIT-BIH Arrhythmia Database @moody2001, given as `ECG=path`.
] else [
  Whether inserted needles stand for natural events can be tested only on a signal in which short events happen by themselves.
  #if "SIMULATED" in facts.data [This run uses a *SIMULATED* ECG, which exercises the code and says nothing about hearts.] else [We use one lead of the MIT-BIH Arrhythmia Database @moody2001 @goldberger2000, in which cardiologists labelled every beat.]
  The events are its odd beats. We build two benchmarks of existence, localization and counting from the same #facts.people.values().sum() people, of whom #facts.people.test test. One cuts windows as they were recorded, and takes each Yes and its No from one recording. The other inserts needles as long as a beat. We train #named(models) on each, from timelines, and test on both (#fig("transfer")).

  *Natural events.* _Blind_ scores #listed(score("blind", "natural", "natural").map(row => [#percent(row.accuracy) at #at(row)])).
  #for model in models [
    Trained on natural events, #titles.at(model) scores #listed(score(model, "natural", "natural").map(row => [#scored(row) at #at(row)])).
  ]

  #if paired != () [
    #let first = contrast(paired.first(), "natural", "other - same")
    *From inserted to natural.* These differences are paired, over #count(first.n) samples at #listed(shared.map(lasting)), and their intervals cover the people and #counted(first.seeds, "seed").
    #for model in paired [
      #capital(titles.at(model)) leads _blind_ by #change(contrast(model, "natural", "same - blind")) after natural training, and by #change(contrast(model, "natural", "other - blind"), unit: "") after training on inserted needles: a difference of #change(contrast(model, "natural", "other - same"), unit: "").
      #if carried(model) and lost(model) [So for it, inserted needles stand for natural events in part.] else if carried(model) [So something carries over, and we cannot tell if any is lost.] else if lost(model) [So inserted needles teach it less, and we cannot tell if they teach it anything.] else [So we can rule out neither that nothing carries over nor that everything does.]
    ]
  ]

  #if reverse != () [*From natural to inserted.* On inserted needles, learning from natural events in their place changes the score of #listed(reverse.map(((model, row)) => [#titles.at(model) by #change(row)])).]
  #if one-way [So the two kinds of event are not interchangeable. One likely cause is that a needle is not cut at a beat's edges, and does not disturb the rhythm around it as an early beat does.]
  #if "scanner" in models [The two scanners also decode differently, since only inserted needles have known layouts.]

  #picture("transfer")[Training on one kind of event, and testing on both. If inserted needles stood for natural events, a model's two lines would agree in each panel. The intervals cover people and seeds, and are not paired.]
]
