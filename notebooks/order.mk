# The order in which the notebooks run. The Makefile comes here through tsh/make/jobs.py, which names the
# RUN, lists the WANTED notebooks, and writes a notebook's job again when something that it reads has changed.
BUILD := build/$(RUN)
TSH := "$$TSH_PYTHON" -m tsh.make
stamp = $(patsubst %,$(BUILD)/stamps/%.json,$(1))

# With -j, make starts them in this order, so that none of the long ones is left to run alone at the end. It passes over
# one that still waits for another, and comes back to it last; so each stands well behind those that it needs.
LONGEST := 18_event_reader 05_flamingo 06_itformer 07_oracle 08_classification 14_anchoring 15_length 16_your_signal 02_insertion 09_segmenter
STAMPS := $(call stamp,$(filter $(WANTED),$(LONGEST)) $(filter-out $(LONGEST),$(WANTED)))
# A notebook that is not wanted is never run. It still outdates those after it, if it has run since.
after = $(filter $(STAMPS) $(wildcard $(call stamp,*)),$(call stamp,$(1)))
MODELS := 05_flamingo 06_itformer 07_oracle

.PHONY: paper pages
paper: pages paper/$(RUN).pdf
pages: $(BUILD)/html/index.html

$(STAMPS): $(call stamp,%): $(BUILD)/jobs/%.json
	@$(TSH) execute $(RUN) $*

# Each uses the models of those after its colon, or draws their results.
$(call stamp,09_segmenter): $(call after,07_oracle)
$(call stamp,10_audit): $(call after,09_segmenter)
$(call stamp,14_anchoring): $(call after,05_flamingo 06_itformer)
$(call stamp,15_length 19_test_sets): $(call after,18_event_reader)
$(call stamp,20_other_people): $(call after,19_test_sets)
$(call stamp,13_authors_files): $(call after,$(MODELS))
$(call stamp,12_your_model): $(call after,03_tasks $(MODELS) 09_segmenter 14_anchoring)
$(call stamp,11_scaling): $(call after,$(filter-out 11_scaling,$(basename $(notdir $(wildcard notebooks/*.py)))))

$(BUILD)/html/index.html: $(STAMPS)
	@$(TSH) pages $(RUN)

paper/$(RUN).pdf: $(STAMPS) $(wildcard paper/*.typ paper/*.bib)
	@$(TSH) pdf $(RUN)
