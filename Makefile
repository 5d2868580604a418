VERSION := $(shell cat .python-version)
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/pip install --quiet --constraint constraints.txt
FITS := -c 'import sys; sys.exit("%d.%d" % sys.version_info[:2] != "$(VERSION)")' 2> /dev/null

.PHONY: demo test test-slow lint install

demo: install
	$(BIN)/relex demo

test: install
	$(BIN)/pytest

test-slow: install
	$(PIP) --editable ".[dev,hosts]"
	$(BIN)/pytest -m slow

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: $(VENV)/installed

$(VENV)/installed: pyproject.toml constraints.txt .python-version
	@$(BIN)/python $(FITS) && exit; \
	for python in $(PYTHON) python$(VERSION) python3 python; do \
		$$python $(FITS) && exec $$python -m venv --clear $(VENV); \
	done; \
	command -v uv > /dev/null && exec uv venv --quiet --clear --seed --python $(VERSION) $(VENV); \
	echo "ray-relex needs Python $(VERSION): install it, or install uv (pip install uv), which fetches it." >&2; exit 1
ifeq ($(TORCH),cpu)
	$(BIN)/pip install --quiet --no-deps --constraint constraints.txt --index-url https://download.pytorch.org/whl/cpu torch
endif
	$(PIP) --editable ".[dev]"
	touch $@
