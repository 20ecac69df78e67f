PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test lint servers reference picture

demo: .venv/serving
	$(BIN)/moodwire demo

# Many tests wait on servers, so three processes keep two cores busy.
test: lint servers
	$(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder

lint: .venv/testing
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/pyright --pythonpath $(BIN)/python

servers: .venv/testing
	tests/support/install-servers.sh $(BIN)/python

reference: .venv/testing
	$(BIN)/python tests/support/reference.py > docs/commands.md

picture: servers
	cd tests && ../$(BIN)/python -m support.picture

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/serving: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/testing: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[test]'
	touch $@ .venv/serving
