# The runner decides what is stale, by content, and allocates the cores. So one target runs at a time,
# even under -j, and the chapters that compare times have the machine to themselves.
.NOTPARALLEL:
.PHONY: all book quick credit iris fraud report audit predict sweep test lint bench serve lab clean help

# Python is PYTHON= if given, else the active conda environment if it has qverdict, else .venv, built here.
ifneq ($(origin PYTHON),command line)
  ifneq ($(and $(CONDA_PREFIX),$(wildcard $(CONDA_PREFIX)/bin/qverdict)),)
    PYTHON := $(CONDA_PREFIX)/bin/python
  else
    PYTHON := .venv/bin/python
    INSTALL := .venv/installed
  endif
endif
BASE := python$(shell cat .python-version)
export PYTHONPATH := $(CURDIR)/lib$(if $(PYTHONPATH),:$(PYTHONPATH))
export JUPYTER_PREFER_ENV_PATH := 1

# For the targets that forward options, each variable on the command line becomes the option of that name:
# KEEP_MODELS=x is --keep-models=x. qverdict rejects an unknown one, so no list of options is kept here.
ARGUMENTS := DATA CLAIM MODEL SWEEP QUICK
NAMES := $(ARGUMENTS) OUT SET $(if $(filter report audit predict sweep,$(MAKECMDGOALS)),$(.VARIABLES))
GIVEN := $(foreach name,$(filter-out PYTHON PORT,$(sort $(NAMES))),\
	$(and $(filter command,$(origin $(name))),$(value $(name)),$(name)))

# A user's text reaches the recipes through the environment, so neither make nor the shell interprets it.
# It is exported under another name, because the make of macOS, 3.81, cannot override and export at once.
$(foreach name,$(GIVEN),$(eval export TYPED_$(name) := $$(value $(name)))$(eval unexport $(name)))
MAKEOVERRIDES :=
given = $(filter $1,$(GIVEN))
format_options = $(foreach name,$(call given,$1),\
	--$(shell echo $(name) | tr '[:upper:]_' '[:lower:]-')="$$TYPED_$(name)")

QVERDICT = "$(PYTHON)" -m qverdict
QUICK_OPTION = $(if $(call given,QUICK),$(if $(filter-out 0 no false,$(value QUICK)),--quick))
BOOK_OPTIONS = $(strip $(call format_options,OUT SET))
ALL_OPTIONS = $(strip $(call format_options,$(filter-out $(ARGUMENTS),$(GIVEN))))
RESULTS = $(if $(call given,OUT),$$TYPED_OUT,build$(if $(QUICK_OPTION),/quick))
PORT := 8000

all: $(INSTALL) ## Run the chapters that are out of date, and build build/html/index.html
	@$(QVERDICT) report $(QUICK_OPTION) $(BOOK_OPTIONS)

book: all ## The same: a book never shows an out-of-date run

quick: $(INSTALL) ## The whole book at a small size, in build/quick/
	@$(QVERDICT) report --quick $(BOOK_OPTIONS)

credit iris fraud: $(INSTALL) ## One study's chapters, in build/parts/
	@$(QVERDICT) report $(QUICK_OPTION) $(BOOK_OPTIONS) --only $@

report: $(INSTALL) ## A verdict on your table: make report DATA=loans.csv TARGET=default
	$(if $(call given,DATA),,$(error name your table, as in: make report DATA=loans.csv TARGET=default))
	@$(QVERDICT) report $(QUICK_OPTION) $(ALL_OPTIONS) -- "$$TYPED_DATA"

audit: $(INSTALL) ## Audit a published claim: make audit CLAIM=claim.py
	$(if $(call given,CLAIM),,$(error name the claim's script, as in: make audit CLAIM=claim.py))
	@$(QVERDICT) audit $(QUICK_OPTION) $(ALL_OPTIONS) -- "$$TYPED_CLAIM"

predict: $(INSTALL) ## Score new rows: make predict MODEL=models/recommended.skops DATA=new.csv OUT=scored.csv
	$(if $(and $(call given,MODEL),$(call given,DATA)),,$(error name both, as in: make predict MODEL=models/recommended.skops DATA=new.csv))
	@$(QVERDICT) predict $(ALL_OPTIONS) -- "$$TYPED_MODEL" "$$TYPED_DATA"

sweep: $(INSTALL) ## A grid of runs: make sweep SWEEP=notebooks/sweeps/iris.yml
	$(if $(call given,SWEEP),,$(error name a sweep, as in: make sweep SWEEP=notebooks/sweeps/iris.yml))
	@$(QVERDICT) sweep $(QUICK_OPTION) $(ALL_OPTIONS) -- "$$TYPED_SWEEP"

test: $(INSTALL) ## Run the tests
	OMP_NUM_THREADS=1 "$(PYTHON)" -m pytest -q -n auto --maxprocesses 4 --dist loadfile

lint: $(INSTALL) ## Check style and types
	"$(PYTHON)" -m ruff check .
	"$(PYTHON)" -m ruff format --check .
	"$(PYTHON)" -m mypy

bench: $(INSTALL) ## Install the peers and run the benchmarks, into build/bench/
	$(if $(filter command,$(origin PYTHON)),,"$(PYTHON)" -m pip install -q -c requirements.lock -e ".[bench]")
	"$(PYTHON)" -m venv .venv/jaqsi
	.venv/jaqsi/bin/python -m pip install -q "jaqsi>=0.1.1" optax
	"$(PYTHON)" -m pytest -s tests/benchmarks/test_*.py

serve: all ## Serve the book on this machine, at PORT=8000
	"$(PYTHON)" -m http.server $(PORT) --bind 127.0.0.1 --directory "$(RESULTS)/html"

lab: $(INSTALL) ## Open the notebooks in JupyterLab
	"$(PYTHON)" -m jupyterlab notebooks

clean: ## Delete build/ (all results), but keep .venv
	rm -rf build

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z ]+:.*## / { printf "  %-19s%s\n", $$1, $$2 }' Makefile
	@echo 'Variables: OUT=directory, QUICK=1, SET="credit_qsvm.n_components=8", PYTHON=path. See book/manual/running.md.'

.venv/bin/$(BASE):
	@"$$(command -v $(BASE) || echo python3)" -I lib/qverdict/pipeline/platforms.py
	$(BASE) -m venv --clear .venv

.venv/installed: requirements.lock pyproject.toml | .venv/bin/$(BASE)
	.venv/bin/python -m pip install -q --no-deps -r requirements.lock
	.venv/bin/python -m pip install -q --no-deps -e .
	@touch $@
