#import "style.typ": *

#let study = settings.length
#let needles = study.needle_seconds.map(str).join(" to ") + "\u{a0}s"
#let contrast(pattern) = rows("length_contrasts").find(row => row.ci_low != "" and row.contrast.match(regex(pattern)) != none)
#let (held, grown, cost) = ("^seconds, fixed", "^seconds, growing", "^seconds.*fixed less growing").map(contrast)
#let shares = ("^share, fixed", "^share, growing", "^share.*fixed less growing").map(contrast)
#let tested = none not in (held, grown, cost, ..shares) and study.contexts.dedup().len() > 1
#let (shortest, longest) = if tested { (calc.min, calc.max).map(end => end(..study.contexts)) } else { (none, none) }
#let both-fall = tested and held.ci_high < 0 and grown.ci_high < 0
// Needles that are a share cover enough latents at every length, so growing the latents should change nothing.
#let control-fails = tested and (shares.at(2).ci_low > 0 or shares.at(2).ci_high < 0)

#let answer = if tested [
  When needles keep their length in seconds, such a model's accuracy on three tasks changes by #signed(held.points) points from #lasting(shortest) to #lasting(longest), and by #signed(grown.points) if its latents grow with the window#if control-fails [; how much of that compression explains is not settled].
]

#let arms = if tested {
  let own = rows("length_arms", model: "flamingo-anchored", needles: "seconds", status: "ok")
  let swept = where(own, context_seconds: study.sweep.seconds).sorted(key: row => row.latent_count)
  let ends(cells) = [#count(100 * cells.first().accuracy) to #count(100 * cells.last().accuracy)%]
  let by-task(cells) = listed(column(own, "task").dedup().map(task => [#task from #ends(where(cells, task: task))]))
  let blind = rows("length_arms", model: "blind", status: "ok")
  let blind = column(blind, "name").dedup().map(name => mean(column(where(blind, name: name), "accuracy")))
  let probe(name, ..wanted) = column(rows("length_probes", probe: name, name: column(where(own, ..wanted), "name")), "share")
  [
    We train an anchored Flamingo that reads the window in tiles of #lasting(study.tile_seconds), at one resolution. Its latents are either _fixed_, at about #study.latents in all, or _growing_, at #study.latents a tile. Needles are either a share of the window or last #needles. Each combination and length gets its own model, with the same numbers of samples and steps, on existence, localization and counting. All start from one model that was trained on windows of two tiles, which may favour the short lengths. _Blind_ scores #percents(blind) on these samples.

    *Needles in seconds.* From #lasting(shortest) to #lasting(longest), accuracy changes by #change(held) with fixed latents, and by #change(grown) with growing ones (#fig("length")), on #count(held.n) samples a model. At #lasting(longest), fixing the latents changes it by #change(cost).
    #if cost.ci_high < 0 [So compression has a cost.] else [So we do not find that compression costs accuracy.]
    With growing latents, accuracy goes in #by-task(by-length(where(own, latents: "growing"))).

    *Needles as a share.* Here the changes are #change(shares.at(0)) with fixed latents and #change(shares.at(1)) with growing ones.
    #if control-fails [These needles are a control, in which growing the latents should change nothing. But at #lasting(longest), fixing them changes accuracy by #change(shares.at(2)). So the two kinds of model differ in more than compression, and we cannot say what share of a fall it explains.]
    #if shares.at(2).ci_low > 0 [A longer input may simply need more steps than these models had, and if the same holds for needles in seconds, we understate the cost of compression.]

    #picture("length", placement: auto)[*Length, with two kinds of needle.* The solid line has fixed latents. If compression were the only cause of a fall, the line with growing latents would be level.]

    #if column(swept, "latent_count").dedup().len() > 1 [
      *What does compression lose?* At #at(swept.first()) we vary the latents alone. From #count(swept.last().latent_count) latents to #count(swept.first().latent_count), accuracy goes in #by-task(swept.rev()).
      #if probe("named") != () [
        A linear _probe_ that is told which latents to read names #percents(probe("named")) of the needles in seconds, over all lengths and numbers of latents. It places #percents(probe("placed")) of them.
        #if calc.min(..probe("placed")) < 0.7 * calc.max(..probe("placed")) and calc.min(..probe("named")) > 0.9 * calc.max(..probe("named")) [So compression loses where a needle is, and hardly what it is.]
      ]
    ]
  ]
} else [This run does not train models at several lengths with needles in seconds, so it leaves the question open.]

#let scanned(model, seconds) = rows("scanner", model: model, status: "ok", dataset: run.dataset.name, context_seconds: seconds)
#let scanner = {
  let own = by-length(rows("scanner_means", dataset: run.dataset.name))
  if own != () [
    *Can such needles be found at all?* The _scanner_ is the segmenter, slid along the window, with the same advantages. On all feasible tasks, with needles of #needles, it scores #listed((own.first(), own.last()).dedup().map(row => [#scored(row) at #at(row)])), where _blind_ scores #percents(column(own, "context_seconds").map(seconds => mean(column(scanned("blind", seconds), "accuracy")))).
    #let repeated = mean(column(scanned("scanner", own.last().context_seconds), "repeated"))
    #if repeated > 0.5 [But #count(100 * repeated)% of that longest window is repeated signal, which holds fewer distinct false alarms than a real one would.]
  ]
}

#let section = [
  The original's design cannot isolate length. Its needles are a share of the window, so they cover as many latents at every length, and its length and compression always rise together.

  #arms

  #scanner
]
