# `make help` lists the targets. docs/run.md explains the variables.
PROFILE = quick
DATASET =
DATA =
CONTEXTS =
SETTINGS =
FROM =
RUN =
PRESET =
MODEL =
BENCHMARK =
ECG =

VARIABLES := PROFILE DATASET DATA CONTEXTS SETTINGS FROM RUN PRESET MODEL BENCHMARK ECG PYTHON
GIVEN := $(foreach name,$(.VARIABLES),$(if $(filter command line,$(origin $(name))),$(name)))
ifneq ($(filter-out $(VARIABLES),$(GIVEN)),)
$(error Unknown variable $(filter-out $(VARIABLES),$(GIVEN)). Use one of: $(VARIABLES))
endif

# Through the environment and unexpanded, so that no shell ever reads a path as a command.
unexport $(VARIABLES)
export TSH_MAKE_profile := $(value PROFILE)
export TSH_MAKE_dataset := $(value DATASET)
export TSH_MAKE_data := $(value DATA)
export TSH_MAKE_contexts := $(value CONTEXTS)
export TSH_MAKE_settings := $(value SETTINGS)
export TSH_MAKE_from_run := $(value FROM)
export TSH_MAKE_run := $(value RUN)
export TSH_MAKE_preset := $(value PRESET)
export TSH_MAKE_model := $(value MODEL)
export TSH_MAKE_benchmark := $(value BENCHMARK)
export TSH_MAKE_ecg := $(value ECG)

# environment.yml sets TSH_ENVIRONMENT. With neither that nor PYTHON=, everything runs in .venv.
ifneq ($(TSH_ENVIRONMENT),)
PYTHON = python
else ifneq ($(origin PYTHON),command line)
PYTHON = .venv/bin/python
READY := .venv/ready
endif

TORCH := torch==2.13.0
# A file's tests stay in one process, as they share their fixtures.
PYTEST := $(PYTHON) -m pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile --no-loadscope-reorder
NOTEBOOKS := $(basename $(notdir $(wildcard notebooks/[0-9][0-9]_*.py)))
.PHONY: help paper pdf plan check-gpu setup setup-gpu lab lint test test-all bench ship clean $(NOTEBOOKS)

help:
	@sed -n 's/^\([a-z-]*\):.*## /make \1	/p' Makefile | expand -t 16
	@echo 'One notebook:   make $(NOTEBOOKS)'
	@echo 'Variables:      PROFILE=smoke|quick|laptop|full DATASET=name DATA=path CONTEXTS="10 30"'
	@echo '                SETTINGS=file.yaml FROM=run RUN=name PRESET=paper|hardened'
	@echo '                MODEL=module:callable BENCHMARK=folder ECG=mitdb.zip'

paper: $(READY) ## every figure, table and notebook, and the PDF
	@$(PYTHON) -m tsh.make jobs $@

pdf: $(READY) ## draw a finished run's figures, tables and PDF again, without data or training
	@$(PYTHON) -m tsh.make redraw

check-gpu: $(READY) ## try every architecture on this GPU, before a long job
	@$(PYTHON) -m pytest -q --tb=short tests/check_gpu.py

plan: $(READY) ## the memory, hours, disk and requests that `make paper` will need
	@$(PYTHON) -m tsh.make plan

$(NOTEBOOKS): $(READY)
	@$(PYTHON) -m tsh.make jobs $@

setup: $(READY) ## install everything; the other targets do this themselves

setup-gpu: $(READY) ## take torch's CUDA build, on a login node that has no GPU itself
	$(PYTHON) -m pip uninstall -qy torch
	$(PYTHON) -m pip install -qq '$(TORCH)'

# lab/ mirrors the project, so that a link from the docs leads to your copy, and never to a committed notebook.
lab: $(READY) ## open your own copies of the notebooks, in lab/notebooks/, in JupyterLab
	@mkdir -p lab/notebooks lab/paper build
	@for file in notebooks/*.ipynb; do [ -e "lab/$$file" ] || cp "$$file" lab/notebooks; done
	@for name in README.md CHANGELOG.md docs figures build tsh; do [ -e "lab/$$name" ] || ln -s "../$$name" lab; done
	@for file in notebooks/README.md paper/*.pdf; do ln -sf "../../$$file" "lab/$$file"; done
	$(PYTHON) -m jupyterlab --ServerApp.root_dir=lab --FileContentsManager.preferred_dir=notebooks

lint: $(READY) ## ruff and mypy
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check .
	$(PYTHON) -m mypy

test: $(READY) ## unit tests and one smoke run
	$(PYTEST) -m 'not slow'

test-all: $(READY) ## those, and servers, pretrained weights and further runs
	$(PYTEST)

bench: $(READY) ## speed and memory against their targets
	$(PYTHON) -m tests.bench

ship: $(READY) ## for maintainers: put the committed run's outputs and weights into the package
	$(PYTHON) -m tsh.make ship

clean: ## empty the store, so that everything is made anew; runs keep their results until then
	rm -rf build/.store build/*/stamps

# On Linux, torch's usual build brings gigabytes of CUDA. Without a GPU take the CPU build:
# from pip's own sources if they have it, and else from where uv knows it to be. A torch that is there stays.
.venv/ready: pyproject.toml
	python3 -c 'import sys; sys.exit(sys.version_info < (3, 11) and "tsh needs python3 to be 3.11 or newer")'
	python3 -m venv .venv
	if [ "$$(uname)" = Linux ] && ! { nvidia-smi -L || .venv/bin/pip show torch; } >/dev/null 2>&1; then \
	  .venv/bin/pip install -qq '$(TORCH)+cpu' || \
	  { .venv/bin/pip install -qq uv && .venv/bin/uv pip install --python .venv --torch-backend cpu '$(TORCH)'; }; \
	fi
	.venv/bin/pip install -qq -e '.[models,notebooks,chat,chronos,dev]'
	touch $@

.DEFAULT:
	@echo "Unknown target $@. Use one of:" >&2; $(MAKE) -s help >&2; exit 2
