# Recipes that train and score. Each result is a file under $(RESULTS), made whole or not at all.

PYTHON ?= python3
VENV ?= .venv
RESULTS ?= results
DIMENSION ?= 10

BIN := $(abspath $(VENV))/bin
INSTALLED := $(VENV)/installed
export PATH := $(BIN):$(PATH)

.PHONY: mammals nouns line classify install test lint lock benchmark
.DELETE_ON_ERROR:
.SECONDARY:

# The hierarchy fit, or with RECIPE=burn-in the two passes of SGD.
RECIPE ?= fit

mammals: $(RESULTS)/mammal-$(RECIPE)-$(DIMENSION).txt
	@cat $<

nouns: $(RESULTS)/noun-$(RECIPE)-$(DIMENSION).txt
	@cat $<

$(RESULTS)/%-fit-$(DIMENSION).csv: wordnet/%_closure.tsv | $(INSTALLED) $(RESULTS)
	$(BIN)/poincare -graph $< -dimension $(DIMENSION) -output-vectors $@

$(RESULTS)/%-burn-in-$(DIMENSION).csv: wordnet/%_closure.tsv scripts/burn_in.sh | $(INSTALLED) $(RESULTS)
	scripts/burn_in.sh $< $@ -dimension $(DIMENSION) 2> $@.log || { tail -n 3 $@.log; false; }

# The graph is named by the first word of the result.
$(RESULTS)/%.txt: $(RESULTS)/%.csv
	$(BIN)/evaluate --graph wordnet/$(firstword $(subst -, ,$*))_closure.tsv --vectors $< --include-map > $@.partial
	@mv $@.partial $@

# Your own graph: make line GRAPH=edges.tsv, or make classify GRAPH=edges.tsv LABELS=labels.txt
GRAPH ?= wordnet/mammal_closure.tsv
LINE_FLAGS ?= -preset quality -dimension 128
# The name holds a checksum of the path and flags, so that no result stands in for another.
LINE_VECTORS := $(RESULTS)/line/$(notdir $(GRAPH))-$(shell echo '$(abspath $(GRAPH)) $(LINE_FLAGS)' | cksum | cut -d' ' -f1).csv

line: $(LINE_VECTORS)
	@echo $<

classify: $(LINE_VECTORS)
	$(BIN)/evaluate classify --vectors $< --labels $(or $(LABELS),$(error Give LABELS=file))

$(LINE_VECTORS): $(GRAPH) | $(INSTALLED)
	@mkdir -p $(@D)
	$(BIN)/line -graph $< $(LINE_FLAGS) -output-vectors $@

$(RESULTS):
	mkdir -p $@

install: $(INSTALLED)

$(INSTALLED): pyproject.toml requirements.lock
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --constraint requirements.lock --editable .
	@touch $@

$(INSTALLED)-%: $(INSTALLED)
	$(BIN)/python -m pip install --quiet --constraint requirements.lock --editable '.[$*]'
	@touch $@

test: $(INSTALLED)-dev
	$(BIN)/pytest

lint: $(INSTALLED)-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmark: $(INSTALLED)-benchmark
	$(BIN)/python -m scripts.benchmarks $(SUITES)

lock: $(INSTALLED)-dev
	$(BIN)/uv pip compile --quiet --all-extras --universal --python-version 3.11 --no-header \
		--no-annotate pyproject.toml --output-file requirements.lock
