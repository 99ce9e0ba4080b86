#import "style.typ": *

#let scores(model, tasks: "All tasks") = by-length(rows("day_means", model: model, tasks: tasks))
#let six(model) = scores(model, tasks: "Tasks that presume an activity")
#let (reader, scanner, blind) = ("event-reader", "scanner", "blind").map(scores)
#let tested = reader != () and scanner != ()
#let outer(own) = (own.first(), own.last()).dedup()
#let test = if column(rows("day"), "suite").contains("day-1") [our test set `day-1`] else [samples like those of our test set `day-1`]
#let needles = settings.length.needle_seconds.map(str).join(" to ") + "\u{a0}s"
#let finds = tested and above(reader.last(), blind + scores("event-reader-shuffled"))

#let answer = if tested [
  A language model that reads a list of detected events answers #scored(reader.last()) of questions about needles of #needles in #at(reader.last()), of which #count(100 * reader.last().repeated)% is repeated signal; the blind baseline answers #percent(blind.last().accuracy), and our rules on the same encoder #percent(scanner.last().accuracy).
]

#let section = if not tested [This run does not train the event reader, so it leaves the question open.] else {
  let pairs = by-length(rows("event_reader_pairs", preset: "hardened-custom"))
  let lead(row) = change((points: 100 * row.lead, ci_low: 100 * row.lead_low, ci_high: 100 * row.lead_high), unit: "")
  let cells = rows("day", model: "event-reader", status: "ok", context_seconds: reader.last().context_seconds)
  let by-task = column(cells, "task").dedup().map(task => (task, mean(column(where(cells, task: task), "accuracy"))))
  let (task, worst) = by-task.sorted(key: array.last).first()
  let folds(model) = by-length(rows("folds", model: model, fold: "all"))
  [
    A fair test of a long recording keeps its needles short, and does not take for granted that the question's activity is there. We use #test. Its needles last #needles, its preset is the hardened one, and no training sample has its wordings. In six of its tasks, a quarter of the questions name an activity that does not occur. Those six also have a _swapped_ control: the model keeps its signal, but is asked about an absent activity, and is scored against the first question's answer.

    The _event reader_ spends its tokens on events, and not on time. Its encoder is the segmenter's network, slid along the window, and proposes a few dozen spans that may be needles. A small transformer judges those side by side. The language model then reads two tokens for each of the likeliest, and points at its answer. All three learn from timelines, and none trains on a window longer than #lasting(30 * settings.length.tile_seconds). The _scanner_ has the same encoder, followed by our solver and each task's priors. It is no language model.

    #picture("day_means", placement: auto)[*Seconds in a long recording.* A model that reads the signal stands above its shuffled control, on the left. One that listens to the question stands above its swapped control, on the right.]

    Over #counted(column(cells, "seed").dedup().len(), "seed"), the event reader scores #listed(outer(reader).map(row => [#scored(row) at #at(row) (n = #count(row.n))])) (#fig("day_means")). _Blind_ scores #percents(column(blind, "accuracy")), and the event reader with shuffled signals #percents(column(scores("event-reader-shuffled"), "accuracy")).
    #if six("event-reader-swapped") != () [At #at(reader.last()), swapping the question takes it from #percent(six("event-reader").last().accuracy) to #percent(six("event-reader-swapped").last().accuracy) on the six tasks.]
    #if finds [So it finds needles of seconds in #at(reader.last()).] else [At #at(reader.last()) it is not clearly above its controls.]
    Its worst task there is #task.replace("_", " "), with #percent(worst).

    The scanner scores #listed(outer(scanner).map(row => [#scored(row) at #at(row)])).
    #if pairs != () [
      Sample by sample, the event reader less the scanner is #listed(outer(pairs).map(row => [#lead(row) points at #at(row)])).
      #if column(pairs, "cured") != () [Given the true events, its language model mends #span(column(pairs, "cured"), form: share => count(100 * share))% of its mistakes, which were therefore mistakes of seeing.]
    ]

    *What spoils this.* Of the longest windows, #count(100 * reader.last().repeated)% is repeated signal, which holds fewer distinct false alarms than a real recording would. The event reader also learnt paraphrases that come close to the held-out wordings.
    #if column(rows("folds"), "fold").dedup().len() > 2 and folds("event-reader") != () [
      And all these samples are cut from #counted(run.dataset.participants.test, "test participant"). Over #(column(rows("folds"), "fold").dedup().len() - 1) splits with #count(folds("scanner").first().people) test participants in all, the event reader scores #listed(folds("event-reader").map(row => [#scored(row) at #at(row)])), and the scanner #listed(folds("scanner").map(scored)).
    ]
  ]
}
