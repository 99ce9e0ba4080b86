// The PDF of `make paper BENCHMARK=folder`.
#import "style.typ": *
#show: report.with("TS-Haystack: scores on a benchmark's own files")
#provenance

= The files

These files are in the layout of TS-Haystack @zumarraga2026, which we call _the original_. The models were scored on the files' own samples and gold answers. The original's generator shares participants between splits, so on files that it made a test score may not hold for new people. #finding("files")
#if filled("misfits") [#tab("misfits") lists the rows that do not fit.]

#listing("misfits")[Rows whose gold answer does not fit their question. They are scored as they stand.]

= Retrieval

_Chance_ guesses uniformly, _blind_ never sees the signal, and the _solver_ reads the rows' own lists of needles. A _shuffled_ model is given another sample's signal. A model has read its signal only as far as it stands above those two controls, blind and shuffled.

#tab("models") lists every model that was scored. #fig("figure02b") and #tab("means") set their means beside the published ones, and #tab("table02_published") does so for each task.

#listing("models", columns: (auto, 1fr, auto, auto, auto, auto))[Accuracy by the strict rule over all the samples that each model was scored on. Rows with different _n_ cover different mixes of lengths. _Parsed_ is the share of outputs in which the scorer found an answer.]
#figure2b()
#listing("means")[The means of #fig("figure02b"), in percent, by the lenient rule.]
#table2()
#export-only("table02")
#together(..(flamingo: "Flamingo", itformer: "ITFormer", oracle: "the oracle").pairs().map(((name, title)) => shows(name + "_learning", [the training of #title])[
  The loss of #title in training and on validation samples. One that still falls at the end suggests too little training.
]))
#references
