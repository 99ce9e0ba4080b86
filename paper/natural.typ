#import "style.typ": *

#let facts = record("natural_data")
#let score(model, trained, tested) = by-length(rows("transfer", model: model, trained_on: trained, tested_on: tested)).filter(row => row.ci_low != "")
// Only the lengths that both benchmarks have.
#let shared = column(score("blind", "inserted", "inserted"), "context_seconds")
#let compared(..keys) = where(score(..keys), context_seconds: shared)
#let models = ("scanner", "flamingo-anchored").filter(model => compared(model, "natural", "natural") != ())
#let pooled(trained, tested) = models.map(model => compared(model, trained, tested)).flatten()
#let controls(row) = score("blind", row.tested_on, row.tested_on) + score(row.model + "-shuffled", row.trained_on, row.tested_on)
#let lead(row) = row.accuracy - where(controls(row), model: "blind", context_seconds: row.context_seconds).first().accuracy
#let clear(rows) = rows.filter(row => row.ci_low != "" and above(row, controls(row)))
#let leads(trained, tested) = span(pooled(trained, tested).map(lead))
#let beaten(row, trained) = where(score(row.model, trained, row.tested_on), context_seconds: row.context_seconds).any(other => other.ci_low > row.ci_high)
#let one-way = clear(pooled("natural", "natural")) != () and pooled("natural", "inserted").any(row => beaten(row, "inserted"))
#let cases(rows) = [#rows.len() of #counted(pooled("natural", "natural").len(), "case")]

#let answer = if models != () [
  On natural events in #facts.data, models that trained on such events lead the blind baseline by #leads("natural", "natural") points, and models that trained on inserted ones by #leads("inserted", "natural")#if clear(pooled("inserted", "natural")) == () [; with #counted(facts.people.test, "test participant"), the second cannot be told from the controls].
]

#let section = if models == () [
  This run leaves the study out. It needs a scanner or an anchored Flamingo and, in the larger profiles, the MIT-BIH Arrhythmia Database @moody2001, given as `ECG=path`.
] else [
  This needs a signal in which short events happen by themselves.
  #if "SIMULATED" in facts.data [This run uses a *SIMULATED* ECG, which exercises the code and says nothing about hearts.] else [We use one lead of the MIT-BIH Arrhythmia Database @moody2001 @goldberger2000, in which cardiologists labelled every beat.]
  The events are its odd beats. We build two benchmarks of existence, localization and counting from the same #facts.people.values().sum() people, of whom #facts.people.test test. One cuts windows as they were recorded, and takes each Yes and its No from one recording. The other inserts needles as long as a beat. We train #named(models) on each, from timelines, and test on both (#fig("transfer")).

  *Natural events.* _Blind_ scores #percents(column(compared("blind", "natural", "natural"), "accuracy")).
  #for model in models [
    Trained on natural events, #titles.at(model) scores #listed(compared(model, "natural", "natural").map(row => [#scored(row) at #at(row)])), which leads _blind_ by #listed(compared(model, "natural", "natural").map(row => points(lead(row)))) points.
  ]
  These intervals resample people. Counting each model at each length as a case, they clear both controls in #cases(clear(pooled("natural", "natural"))).
  #for row in score("blind", "natural", "natural").filter(row => row.context_seconds not in shared) [
    At #at(row) the test people give #counted(row.n, "question")#if clear(rows("transfer", tested_on: "natural", context_seconds: row.context_seconds, model: models)) == () [, and no model clears the controls].
  ]

  *From inserted to natural.* Trained on inserted needles, the same models lead _blind_ on natural events by #leads("inserted", "natural") points.
  #if pooled("natural", "natural").all(row => lead(row) > 0.1) [That is #span(pooled("inserted", "natural").zip(pooled("natural", "natural")).map(((one, other)) => 100 * lead(one) / lead(other)), form: count)% of the lead that natural training gives.]
  Their intervals clear the controls in #cases(clear(pooled("inserted", "natural"))), and lie below those of natural training in #cases(pooled("inserted", "natural").filter(row => beaten(row, "natural"))).
  #if clear(pooled("natural", "natural")) != () and clear(pooled("inserted", "natural")) == () and not pooled("inserted", "natural").any(row => beaten(row, "natural")) [So this run can rule out neither that nothing carries over nor that everything does.]

  *From natural to inserted.* On inserted needles, models that learnt from them lead _blind_ by #leads("inserted", "inserted") points, and models that learnt from natural events by #leads("natural", "inserted"). The second interval lies below the first in #cases(pooled("natural", "inserted").filter(row => beaten(row, "inserted"))).
  #if one-way [So the two kinds of event are not interchangeable. One likely cause is that a needle is not cut at a beat's edges, and does not disturb the rhythm around it as an early beat does.]
  #if "scanner" in models [The two scanners also decode differently, since only inserted needles have known layouts.]

  #picture("transfer", placement: auto)[*Training on one kind of event, and testing on both.* If inserted needles stood for natural events, a model's two lines would agree in each panel. Intervals on the left resample people; those on the right resample samples, and so are narrower.]
]
