// The PDF of `make paper BENCHMARK=folder`.
#import "style.typ": *
#show: report
#provenance[]

= The files

The models were trained and scored on the files' own samples, rationales and gold answers. The authors' generator shares participants between splits, so on its files a test score may not hold for new people.
#finding("files")

#listing("misfits")[Rows whose gold answer does not fit their question. They are scored as they stand.]

= Retrieval

_Chance_ guesses uniformly, _blind_ never sees the signal, and the _solver_ reads the rows' own lists of needles. A _shuffled_ model is scored with another sample's signal.

#models-table
#retrieval-means
#for name in ("flamingo", "itformer", "oracle") { picture(name + "_learning", width: 80%)[Learning curves.] }

= Table 2

#table2
