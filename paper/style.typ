// The look of the PDF. A figure or table that the run lacks is left out, with the sentence that cites it.
#import "results.typ": *

#let fig(name) = ref(label("figure-" + name))
#let tab(name) = ref(label("table-" + name))
#let drawn(name) = has(name + ".svg")
#let filled(name) = lines(name).len() > 1
// Our version of one of the original's figures or tables takes its number.
#let numbered(original) = if original != none { (numbering: _ => "A" + original) }

#let picture(name, caption, original: none, placement: none) = if drawn(name) [
  #figure(image(folder + name + ".svg", width: 5.5in), caption: caption, placement: placement, ..numbered(original))
  #label("figure-" + name)
]

// Python finds these, and writes each as LaTeX.
#let export(name, header, body) = [#metadata((name: name, header: header, body: body)) <table>]
#let ruled(name, header, body, caption, original: none, columns: none, placement: none, size: 8pt) = {
  export(name, header, body)
  show figure: set block(breakable: body.len() > 16)
  let grid = {
    set text(size, hyphenate: false)
    set par(justify: false)
    table(
      columns: if columns == none { header.len() } else { columns }, stroke: none, align: left, inset: (x: 3.5pt, y: 2.6pt),
      table.hline(), table.header(..header.map(printable).map(strong)), table.hline(stroke: 0.4pt),
      ..body.flatten().map(text => table.cell(printable(text), breakable: false)), table.hline(),
    )
  }
  [#figure(grid, kind: table, caption: caption, placement: placement, ..numbered(original)) #label("table-" + name)]
}
#let listing(name, caption, ..options) = if filled(name) {
  let (header, ..body) = lines(name)
  ruled(name, header, body, caption, ..options)
}

// A figure or a table, as the sentence that cites it and itself. `together` sets the sentences as one paragraph.
#let shows(name, subject, ..rest) = if drawn(name) { ([#fig(name) shows #subject.], picture(name, ..rest)) }
#let gives(name, subject, ..rest) = if filled(name) { ([#tab(name) gives #subject.], listing(name, ..rest)) }
#let together(..items) = {
  let items = items.pos().filter(item => item != none)
  par(items.map(array.first).join(" "))
  items.map(array.last).join()
}

#let report(title, body) = {
  set document(title: title, author: "The tsh developers")
  set page(paper: "a4", margin: (x: 2.4cm, y: 2.2cm), footer: context text(8pt, fill: luma(80))[
    Run #run.run, on #data #h(1fr) #counter(page).display()
  ])
  set text(10pt, region: "gb")
  set par(justify: true, leading: 0.58em, spacing: 0.95em)
  set heading(numbering: "1.1")
  show heading: set block(above: 1.3em, below: 0.7em)
  show heading.where(level: 1): set text(12pt)
  show heading.where(level: 2): set text(10.5pt)
  set figure(gap: 0.5em)
  show figure: set block(spacing: 1.4em)
  show figure.caption: caption => block(sticky: caption.kind == table, inset: (bottom: if caption.kind == table { 3pt } else { 0pt }), width: 100%, align(left, text(9pt, caption)))
  show figure.where(kind: table): set figure.caption(position: top)
  align(center)[
    #par(justify: false, text(16pt, weight: "bold", title.replace(": ", ":\n")))
    The tsh developers
  ]
  body
}

// What a reader must know before any number.
#let provenance = block(fill: luma(243), inset: 8pt, width: 100%, text(9pt)[
  This is the run *#run.run* (profile #run.profile), on *#data*.
  #if run.dataset.name == "simulated" [Simulated signals exercise the code, and say nothing about people.]
  #if run.profile == "smoke" [This profile trains for seconds: it checks that everything runs, and its scores mean nothing.]
  #if scaled-down [Its language models are *scaled down* and trained from nothing; the original's are pretrained, with a billion parameters or more.]
  #if run.from_run != none [The checkpoints are those of the run #run.from_run.]
  Every result is read from the run's result files, unless it is marked as published. Ranges in brackets are 95% intervals.
])

#let references = {
  set text(8pt)
  set par(spacing: 0.6em)
  bibliography("references.bib", title: "References", style: "association-for-computing-machinery")
}

// Tables that a manuscript may want, and that this PDF has no room for.
#let export-only(..names) = for name in names.pos().filter(filled) { export(name, lines(name).first(), lines(name).slice(1)) }

#let table2(original: none) = listing("table02_published", original: original)[Percent correct by task and length: ours by the lenient rule / published, on Capture-24 with full-size models. A dash marks a cell that this run lacks, and a cell is empty where nothing is published. Ours have #span(column(cells, "n"), form: count) samples a cell, so a score near 50 is uncertain by #span(column(cells, "n").map(n => 98 / calc.sqrt(n + 3.84)), form: count) points either way. The file `table02.csv` has every model's cells, with their intervals.]
#let figure2b(original: none) = picture("figure02b", original: original)[Mean accuracy over tasks by the lenient rule, which the original uses. Where the panels differ in data or in model size, compare their shapes and not their levels.]
