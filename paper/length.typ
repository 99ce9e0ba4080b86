#import "style.typ": *

#let study = settings.length
#let needles = study.needle_seconds.map(str).join(" to ") + "\u{a0}s"
#let contrast(pattern, task: "all") = rows("length_contrasts").find(row => row.at("task", default: none) == task and row.ci_low != "" and row.contrast.match(regex(pattern)) != none)
#let costs = "^seconds.*fixed less growing"
#let (held, grown, cost) = ("^seconds, fixed", "^seconds, growing", costs).map(contrast)
#let (control, explained, net) = ("^share.*fixed less growing", "fall$", "fall, net").map(contrast)
#let tested = none not in (held, grown, cost, control) and study.contexts.dedup().len() > 1
#let (shortest, longest) = if tested { (calc.min, calc.max).map(end => end(..study.contexts)) } else { (none, none) }
#let both-fall = tested and held.ci_high < 0 and grown.ci_high < 0
#let trainings = rows("length_learning").rev().dedup(key: row => (row.needles, row.context_seconds, row.latent_count, row.seed))
#let converged = where(trainings, converged: "True")
// Needles that are a share cover enough latents at every length, so fixing the latents should gain nothing.
#let settled = tested and control.ci_low <= 0 and converged == trainings
#let share(row) = [#count(row.points)% #bounds(row.ci_low, row.ci_high, form: count)]

#let answer = if tested [
  When needles keep their length in seconds, the accuracy of such a model on three tasks changes by #change(held) from #lasting(shortest) to #lasting(longest)#if not settled [; how much of that compression explains is not settled] else if explained != none [, and compression's share of that fall is #share(explained)].
]

#let arms = if tested {
  let own = rows("length_arms", model: "flamingo-anchored", needles: "seconds", status: "ok")
  let tasks = column(own, "task").dedup()
  let by-task(pattern) = listed(tasks.map(task => (task, contrast(pattern, task: task))).filter(((_, row)) => row != none).map(((task, row)) => [#change(row, unit: "") in #task]))
  let mean-of(model) = by-length(rows("length_means", model: model, needles: "seconds", task: "all"))
  let probe(name, latents) = column(rows("length_probes", probe: name, name: column(where(own, latents: latents, context_seconds: longest), "name")), "share")
  [
    We train an anchored Flamingo that reads the window in tiles of #lasting(study.tile_seconds), at one resolution. Its latents are either _fixed_, at about #study.latents in all, or _growing_, at #study.latents a tile. Needles are either a share of the window or last #needles. Each combination and length gets its own model for each of #counted(column(trainings, "seed").dedup().len(), "seed"), with up to #count(study.sizes.train) samples each of existence, localization and counting. All start from a model that was trained on windows of two tiles. Each trains until its validation loss stops improving, which #converged.len() of the #trainings.len() reached, after #span(column(trainings, "step"), form: count) steps. Its encoder's teaching has a fixed number of steps. Intervals here cover seeds, people and samples.

    *The control.* Needles that are a share cover enough latents at every length, so fixing the latents should gain nothing there. At #lasting(longest) it changes accuracy by #change(control).
    #if not settled [A control that fails, or a model that has not converged, leaves open how much compression explains.]

    *Needles in seconds.* From #lasting(shortest) to #lasting(longest), accuracy changes by #change(held) with fixed latents, and by #change(grown) with growing ones (#fig("length")), on #count(held.n) samples a model; #count(100 * mean(column(where(own, context_seconds: longest), "stitched")))% of the longer ones are stitched. At #lasting(longest), fixing the latents changes it by #change(cost): #by-task(costs).
    #if cost.ci_high >= 0 [So we do not find that compression costs accuracy.]
    #if explained != none [Its share of the fall is #share(explained)#if net != none [, or #share(net) net of the control].]
    A fixed latent covers at most #fixed(longest / study.latents, 1)~s here, and harder compression may cost more.
    #if grown.ci_high < 0 [The fall that is left with growing latents is #by-task("^seconds, growing").]

    #picture("length", placement: auto)[*Length, with two kinds of needle.* The anchored Flamingo's solid line has fixed latents. If compression were the only cause of a fall, its line with growing latents would be level.#if mean-of("event-reader") != () [ The event reader of @day had other training, and more of it.]]

    #if probe("named", "fixed") != () [
      *What does compression lose?* A linear _probe_ is told which latents to read, in the first seed's models at #lasting(longest). From fixed latents it names #percents(probe("named", "fixed")) of the needles and places #percents(probe("placed", "fixed")). From growing ones it names #percents(probe("named", "growing")) and places #percents(probe("placed", "growing")).
    ]
  ]
} else [This run does not train models at several lengths with needles in seconds, so it leaves the question open.]

#let section = [
  The original's design cannot isolate length. Its needles are a share of the window, so they cover as many latents at every length, and its length and compression always rise together.

  #arms
]
