// Reads a run's result files, and puts numbers into words. Strings from those files stay text.
#let folder = "/figures/" + sys.inputs.run + "/"
#let given = json(bytes(sys.inputs.given))
#let (settings, configs) = (given.settings, given.configs)
#let run = json(folder + "run.json")
#let published = json("published/facts.json")
#let has(file) = file in given.files
#let record(name) = if has(name + ".json") { json(folder + name + ".json") } else { (:) }

#let printable(text) = text.replace(regex("[\\p{Cc}--\n]"), found => (
  "<U+" + upper(str(0x10000 + str.to-unicode(found.text), base: 16)).slice(1) + ">"
))
#let finding(name) = if has(name + ".txt") { printable(read(folder + name + ".txt").trim()) }
// Without the apostrophe that keeps a spreadsheet from running a text like +stairs.
#let as-written(text) = if text.starts-with(regex("'[-=+@\t\r]")) { text.slice(1) } else { text }
#let lines(name) = if has(name + ".csv") { csv(folder + name + ".csv").map(line => line.map(as-written)) } else { () }
#let parsed(text) = if text.match(regex("^-?[0-9]+(\\.[0-9]+)?(e[-+]?[0-9]+)?$")) != none { float(text) } else { text }
#let where(rows, ..wanted) = rows.filter(row => wanted.named().pairs().all(((key, value)) => (
  if type(value) == array { row.at(key) in value } else { row.at(key) == value }
)))
#let all-rows(name) = {
  let (header, ..body) = lines(name) + ((),)
  body.filter(line => line != ()).map(line => header.zip(line).map(((key, text)) => (
    key, if key == "model" { text } else { parsed(text) },
  )).to-dict())
}
#let rows(name, ..wanted) = where(all-rows(name), ..wanted)
#let column(rows, key) = rows.map(row => row.at(key)).filter(value => value != "")
#let mean(values) = values.sum() / values.len()
#let by-length(rows) = rows.sorted(key: row => row.context_seconds)

#let fixed(value, digits) = {
  let scaled = int(calc.round(value * calc.pow(10, digits)))
  let figures = str(calc.abs(scaled))
  figures = "0" * calc.max(0, digits + 1 - figures.len()) + figures
  let whole = figures.slice(0, figures.len() - digits).rev().replace(regex("\d{3}\B"), found => found.text + ",").rev()
  if scaled < 0 { "−" } + whole + if digits > 0 { "." + figures.slice(-digits) }
}
#let count(value) = fixed(value, 0)
#let points(share) = fixed(100 * share, 1)
#let percent(share) = points(share) + "%"
#let span(values, form: points) = if values == () { "–" } else {
  (calc.min(..values), calc.max(..values)).map(form).dedup().join(" to ")
}
#let percents(values) = span(values) + "%"
#let bounds(low, high, form: points) = "(" + form(low) + " to " + form(high) + ")"
#let scored(row) = percent(row.accuracy) + " " + bounds(row.ci_low, row.ci_high)
#let signed(value) = if value > 0 { "+" } + fixed(value, 1)
#let change(row, unit: " points") = [#signed(row.points)#unit (#signed(row.ci_low) to #signed(row.ci_high))]
#let listed(items) = items.join(", ", last: " and ")
#let counted(number, noun) = count(number) + " " + noun + if number != 1 { "s" }
#let lasting(seconds) = {
  let fits = ((3600, 3600, "h"), (60, 120, "min")).find(((size, least, _)) => seconds >= least and calc.rem(seconds, size) == 0)
  if fits == none { str(seconds) + "\u{a0}s" } else { str(seconds / fits.first()) + "\u{a0}" + fits.last() }
}
#let at(row) = lasting(row.context_seconds)

// Whether a score's whole interval lies above those of all the others, at its length.
#let above(row, others) = {
  let others = where(others, context_seconds: row.context_seconds)
  others != () and others.all(other => row.ci_low > other.ci_high)
}
#let means(..models) = by-length(rows("figure02b", model: models.pos()))
#let reading(model) = means(model).filter(row => above(row, means("blind", model + "-shuffled")))
#let cells = {
  let all = all-rows("retrieval")
  where(all, status: "ok", preset: all.first().preset)
}

#let titles = (
  flamingo: "Flamingo", itformer: "ITFormer", scanner: "the scanner", event-reader: "the event reader",
  flamingo-anchored: "the anchored Flamingo", itformer-anchored: "the anchored ITFormer",
)
#let named(models) = listed(models.map(model => titles.at(model)))
#let capital(text) = upper(text.first()) + text.slice(text.first().len())
#let originals = ("flamingo", "itformer").filter(model => means(model) != ())
#let anchored = ("flamingo-anchored", "itformer-anchored").filter(model => means(model) != ())
#let data = run.dataset.label
#let scaled-down = cells.any(cell => cell.model_size.starts-with("scaled-down"))
