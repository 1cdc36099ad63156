PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
READY := $(VENV)/.installed
PIPELINES := demo pretrain adversarial controls hint-noise vqa augment-vqa zeroshot

quoted = '$(subst ','\'',$(value $(1)))'
option = $(if $(value $(2)),--$(1) $(call quoted,$(2)))

.DEFAULT_GOAL := help
.PHONY: help setup test test-external lint bench $(PIPELINES)

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  make %-14s %s\n", $$1, $$2}' Makefile
	@echo 'Pipelines take DATA=, OUT=, PRESET= (default, paper, smoke) and ARGS=.'

demo: ## Every stage on the built-in scenes, then the report
pretrain: ## Train the question generator by teacher forcing
adversarial: ## Then train it against the discriminator
controls: ## Beside it: pretraining continued, and the same model with no image
hint-noise: ## Study hint F1 as the hint labels get noisier
vqa: ## Train a VQA model
augment-vqa: ## Study whether generated questions improve VQA
zeroshot: ## Study whether they teach answers that were never labelled
$(PIPELINES): $(READY)
	@$(BIN)/visq run $@ $(call option,data,DATA) $(call option,out,OUT) $(call option,preset,PRESET) $(ARGS)

setup: $(READY) ## Create .venv with visq in it

$(READY): pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@

test: $(READY) ## Run the offline tests
	$(BIN)/pytest

test-external: $(READY) ## Run the tests that need hub models, and real data in VISQ_TEST_DATA
	$(BIN)/pytest -m external

lint: $(READY) ## Check style and types
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(READY) ## Time training and generation; writes OUT/bench.json
	$(BIN)/python -m benchmarks.speed $(call option,out,OUT) $(ARGS)
