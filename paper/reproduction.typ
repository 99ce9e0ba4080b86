#import "style.typ": *

#let readers = originals.filter(model => reading(model) != ())
#let blind = percents(column(means("blind"), "accuracy"))
#let answer = if originals == () [This run has no mean score for the original's architectures.] else [
  Trained on rationales, as in the original, #named(originals) #if originals.len() > 1 [score] else [scores] #percents(column(means(..originals), "accuracy")), where a baseline that never sees the signal scores #blind.
  #if readers == () [Our reproduction did not learn to read the signal, so the original's thesis can be neither confirmed nor refuted with it.]
]

#let retrieval = if originals != () {
  let own = where(cells, model: originals)
  let verdicts = where(own, task: ("existence", "anomaly_detection", "anomaly_localization"))
  let halves = where(verdicts, accuracy: 0.5)
  let ranges(model) = where(cells, model: model, task: ("localization", "comparison", "multi_hop"))
  let gains = originals.map(model => rows(model + "_gain").map(row => row + (model: model))).flatten()
  let lifted = gains.filter(row => row.ci_low != "" and row.ci_low > 0)
  let epochs = span(originals.map(model => configs.at(model).training.epochs), form: count)
  [*Retrieval.* ]
  for model in originals [
    #titles.at(model) scores #percents(column(means(model), "accuracy")) across lengths, and #percents(column(means(model + "-shuffled"), "accuracy")) with shuffled signals; it reads the signal at #if reading(model) == () [no length] else { listed(reading(model).map(at)) }.
  ]
  [_Blind_ scores #blind. ]
  if lifted != () and readers == () [Compared sample by sample, a model's own signal beats the shuffled one in #lifted.len() of #gains.len() comparisons#if lifted.len() == 1 [: #titles.at(lifted.first().model)'s at #at(lifted.first()), by #points(lifted.first().gain) points #bounds(lifted.first().ci_low, lifted.first().ci_high), which may be chance]. ]
  if halves != () [Of the #verdicts.len() existence and anomaly cells, #if halves == verdicts [all are] else if halves.len() == 1 [one is] else [#halves.len() are] at exactly 50.0%, as a constant answer would be. ]
  if column(own, "n_train") != () [Training ran for #if epochs == "1" [one epoch] else [at most #epochs epochs], on #span(column(own, "n_train"), form: count) samples a cell. ]
  if readers == () [So our reproduction did not learn, and its curves say nothing about length or compression. ]
  let (state, theirs) = (where(cells, model: "flamingo", task: "state_query", context_seconds: 2.56), csv("published/table2.csv"))
  let theirs = theirs.find(line => line.slice(0, 2) == ("flamingo", "state_query")).at(2)
  if readers == () and state != () [That does not show that these models cannot read: at 2.56~s the published Flamingo gets #theirs% on state query, where ours gets #percent(state.first().lenient). ]
  if ranges("flamingo") != () [On the tasks that ask for a time range, Flamingo averages #percent(mean(column(ranges("flamingo"), "accuracy"))), where _blind_ gets #percent(mean(column(ranges("blind"), "accuracy"))) and a uniform guess #percent(mean(column(ranges("chance"), "accuracy"))).]
}

#let oracle = if means("oracle") != () {
  let trained = column(where(cells, model: "oracle"), "n_train")
  [*The oracle* scores #percents(column(means("oracle"), "accuracy")). ]
  if means("oracle").all(row => row.ci_low > 0.8) [So the language model can answer most of these questions from a true timeline, as the original found. ]
  let by-task = column(where(cells, model: "oracle"), "task").dedup().map(task => (task, column(where(cells, model: "oracle", task: task), "accuracy")))
  let (task, worst) = by-task.sorted(key: ((_, own)) => mean(own)).first()
  [Its worst task is #task.replace("_", " "), with #percents(worst). ]
  if trained.dedup().len() > 1 [Its lengths had unequal training (#span(trained, form: count) samples a cell), so we draw nothing from their differences. ]
  if configs.oracle.backbone == "builtin" [Its text looks alike at every length, so a level curve is partly by construction. A gap to it does not locate a bottleneck: a small encoder may only have trained too little.]
}

#let classification = {
  let f1(model) = by-length(rows("classification", model: model, status: "ok", stitched: "False"))
  let text(row) = [#points(row.macro_f1) #bounds(row.macro_f1_low, row.macro_f1_high) at #at(row)]
  let own = f1("flamingo")
  if own != () {
    let alone = rows("compression", kind: "classification", varied: "latents", latents: configs.flamingo.encoder.latents)
    let alone = alone.map(row => row + (macro_f1: row.score, macro_f1_low: row.ci_low, macro_f1_high: row.ci_high))
    let taught = alone.map(row => where(own.slice(1), context_seconds: row.context_seconds)).flatten()
    [*Classification.* On unstitched windows, Flamingo's macro-F1 is #listed(own.map(text)). ]
    if own.first().macro_f1_low > f1("majority").first().macro_f1_high [The first is clearly above naming the commonest class, so this encoder can tell activities apart when one fills the window. ]
    [XGBoost @chen2016 on ordinary features has #span(column(f1("xgboost"), "macro_f1")). Each length starts from the checkpoint of the one before, as in the original, so a longer window has also had more training. ]
    if taught != () {
      [Trained on that length alone, Flamingo has #text(alone.first()). ]
      if taught.first().macro_f1 > own.first().macro_f1 and alone.first().macro_f1_low <= own.first().macro_f1_high [That cannot be told from its score at #at(own.first()), so the rise may come from training and not from length.]
    }
  }
}

#let claims = {
  let all = rows("claims")
  let (holding, failing) = ("holds", "does not hold").map(verdict => where(all, verdict: verdict))
  [*Claim by claim.* We turned #all.len() statements of the original into a quantity and a range (@claims). On its own architectures, this run supports #if holding == () [none] else { holding.len() }, contradicts #if failing == () [none] else { failing.len() } and cannot tell #(all.len() - holding.len() - failing.len()).]
  if failing.len() in (1, 2) [ It contradicts #listed(failing.map(row => ["#row.claim"])).]
  if failing != () and failing.all(row => row.quantity.ends-with("less chance")) [ That is only against a uniform guess, which a model can beat without reading its signal.]
}

#let insertion = {
  let aucs(..wanted) = by-length(rows("insertion", status: "ok", ..wanted))
  let auc(row) = [#fixed(row.auc, 2) #bounds(row.ci_low, row.ci_high, form: value => fixed(value, 2)) at #at(row)]
  let best(method) = column(aucs(method: method), "context_seconds").dedup().map(seconds => (
    aucs(method: method, context_seconds: seconds).sorted(key: row => row.auc).last()
  ))
  let (theirs, naming) = (aucs(method: "paper", detector: "flattened"), by-length(rows("naming", status: "ok")))
  if best("paper") != () and best("seamless") != () [
    *Can an insertion be seen?* The original calls its insertions undetectable, because XGBoost on raw rows cannot find them.
    #if theirs != () [That detector's AUC here is #span(column(theirs, "auc"), form: value => fixed(value, 2)), where 0.5 is a coin toss.]
    Its features are tied to positions, so we add detectors whose features are not (#fig("insertion_auc")). The best reaches #listed(best("paper").map(auc)).
    On our own _seamless_ insertion, the best reaches #span(column(best("seamless"), "auc"), form: value => fixed(value, 2))#if best("seamless").any(row => row.ci_low > 0.5) [, so it too can be found].
  ]
  let (before, after) = ("recorded", "paper").map(method => where(naming, method: method))
  if before != () and before.len() == after.len() [
    Insertion also moves a needle's mean#if after.first().ci_high < before.first().ci_low [, which erases part of what it is]. Trees that are given its true ends name #percent(before.first().accuracy) of the needles of #at(before.first()) windows as recorded, and #percent(after.first().accuracy) once they are inserted#if before.len() > 1 [; at #at(before.last()) they name #percent(before.last().accuracy) and #percent(after.last().accuracy)].
  ]
}

#let shortcuts = {
  let gain(preset, view, task: "mean") = column(rows("audit", preset: preset, view: view, task: task), "gain")
  let tasks = column(rows("audit", preset: "paper"), "task").dedup().len() - 1
  let part(view, task, name) = if gain("paper", view, task: task) != () {
    let share = mean(gain("paper", view, task: task)) / tasks
    if 0 < share and share < mean(gain("paper", view)) [, of which #name gives #points(share)]
  }
  let comparison = column(rows("audit", preset: "hardened", view: "positions", task: "comparison"), "accuracy")
  if gain("paper", "count") != () and gain("hardened", "count") != () [
    *Passing without reading.* We trained a forest for each cell on views that hold neither the signal nor any needle's activity (#fig("main")b). On the paper preset, knowing only the number of needles gains #points(mean(gain("paper", "count"))) points on a constant answer#part("count", "counting", [the counting task]). Knowing their positions, and the background's label under each, gains #points(mean(gain("paper", "positions")))#part("positions", "state_query", [state query, which asks for that label,]). Our _hardened_ preset adds distractors, keeps the number of needles from telling the answer, and inserts seamlessly. It leaves #points(mean(gain("hardened", "count"))) and #points(mean(gain("hardened", "positions"))) points#if comparison != () [, and positions still answer #count(100 * mean(comparison))% of its comparisons].
  ]
}

#let strict = {
  let all = all-rows("figure02b").filter(row => row.model not in ("solver", "oracle-untagged"))
  let lengths = column(by-length(all), "context_seconds").dedup()
  let cell(model, seconds) = where(all, model: model, context_seconds: seconds).map(row => (
    points(row.accuracy) + " (" + count(100 * row.ci_low) + "–" + count(100 * row.ci_high) + ")"
  )).at(0, default: "–")
  let body = column(all, "model").dedup().map(model => (model, ..lengths.map(seconds => cell(model, seconds))))
  ruled("strict_means", ("Model", ..lengths.map(lasting)), body, size: 7.5pt, placement: auto)[*Mean accuracy over tasks*, in percent, by the strict rule. Compare each model with _blind_ and with its shuffled control. A mean has #span(column(all, "n"), form: count) samples, and a dash marks a length without one.]
}

#let section = [
  #fig("main") and #tab("strict_means") give each model's mean at each length. @originals has our version of every figure and table of the original.

  #picture("main", placement: auto)[*The original's benchmark.* A model reads the signal only as far as it stands above _blind_, which never sees it, and above itself with another sample's signal (_shuffled_). A needle is a share of its window, so longer windows have longer needles. #if column(rows("main"), "panel").dedup().len() > 1 [In (b), a forest answers from what it is told about the needles. With their positions it also gets the background's label under each, which is what state query asks for.]]

  #strict

  #retrieval

  #oracle

  #classification

  #claims

  #shortcuts

  #insertion
]
