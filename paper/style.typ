// The look of the PDF, and how it reads a run. Every number comes from figures/<run>/ or from published/.
// Strings from those files stay text.
#let folder = "/figures/" + sys.inputs.run + "/"
#let run = json(folder + "run.json")
#let published = json("published/facts.json")
#let has(file) = file in run.files
#let rows(name) = csv(folder + name + ".csv", row-type: dictionary)
#let fixed(value, digits) = str(calc.round(float(value), digits: digits))
#let data = run.dataset.label
#let finding(name) = if has(name + ".txt") { read(folder + name + ".txt").trim() }

#let picture(name, caption, width: 100%) = if has(name + ".svg") {
  figure(image(folder + name + ".svg", width: width), caption: caption)
}
#let ruled(header, body, columns: none) = {
  set text(8pt)
  set par(justify: false)
  table(
    columns: if columns == none { header.len() } else { columns }, stroke: none, align: left, inset: (x: 4pt, y: 2.6pt),
    table.hline(), table.header(..header.map(strong)), table.hline(stroke: 0.4pt), ..body.flatten(), table.hline(),
  )
}
#let listing(name, caption, columns: none) = if has(name + ".csv") {
  let (header, ..body) = csv(folder + name + ".csv")
  if body.len() > 0 { figure(ruled(header, body, columns: columns), kind: table, caption: caption) }
}
// One table for each value of the first column.
#let by-model(name, caption) = if has(name + ".csv") {
  let (header, ..body) = csv(folder + name + ".csv")
  for model in body.map(row => row.first()).dedup() {
    let own = body.filter(row => row.first() == model).map(row => row.slice(1))
    figure(ruled(header.slice(1), own), kind: table, caption: caption(model))
  }
}

#let report(body) = {
  set document(title: "TS-Haystack, reproduced")
  set page(paper: "a4", margin: 2cm, footer: context text(8pt, fill: gray.darken(30%))[
    Run #run.run, on #data #h(1fr) #counter(page).display()
  ])
  set text(10pt)
  set par(justify: true)
  set heading(numbering: "1.1")
  set figure(numbering: none, gap: 0.6em)
  show figure: set block(spacing: 1.6em)
  show figure.caption: set text(9pt)
  show figure.where(kind: table): set figure.caption(position: top)
  align(center)[
    #text(17pt, weight: "bold")[TS-Haystack, reproduced] \
    An independent implementation of \ _TS-Haystack: A Multi-Scale Retrieval Benchmark for Time Series Language Models_
  ]
  body
  parbreak()
  text(8pt)[
    Made from #if run.commit == none [a copy without version control] else [commit #run.commit], with seed #run.seed, on #run.hardware.cores cores#run.hardware.gpus.map(gpu => " and " + gpu).join().
  ]
}

#let scaled-down = rows("models").any(row => row.Size.starts-with("scaled-down"))
// What a reader must know before any number.
#let provenance(source) = block(fill: luma(242), inset: 9pt, width: 100%)[
  This is the run *#run.run* (profile #run.profile), on *#data*#source.
  #if run.dataset.name == "simulated" [Simulated signals exercise the code, and say nothing about people.]
  #if scaled-down [
    Its language models are *scaled down*, and trained from nothing. The paper's have a billion parameters or more, and are pretrained.
  ]
  #for name in ("flamingo", "itformer", "oracle") {
    for row in rows("models").filter(row => row.Model == name and row.Size != "") [#(flamingo: "Flamingo", itformer: "ITFormer", oracle: "Oracle").at(name): #row.Size. ]
  }
  #if run.from_run != none [The checkpoints are those of the run #run.from_run.]
  Figures and tables carry the number of their counterpart in the paper, whose own numbers are marked as published. All intervals are 95%.
]

#let models-table = listing("models")[The models, and their accuracy over all the test samples that each was scored on.]
#let retrieval-means = {
  picture("figure02b")[*Figure 2b.* Mean accuracy over tasks against context length, by the authors' lenient rule, which does not check the activity named as an anomaly.]
  listing("means")[The numbers of Figure 2b, in percent.]
}
#let table2 = {
  by-model("table02", model => [*Table 2,* #model: percent correct by the strict rule, with intervals.])
  by-model("table02_published", model => [*Table 2* beside the published one, #model: ours (lenient) / published (Capture-24, full size).])
}
