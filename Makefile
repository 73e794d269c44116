# Every target first makes .venv, with nothing but Python.
PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
PIP := $(BIN)/python -m pip

.PHONY: lab test quick lint notebooks site install

lab: install
	$(BIN)/cracklib lab

# Two workers of one thread each: most tests are too small to keep two threads busy.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 --dist loadfile

# Everything, with each lesson taken through nbval and through papermill.
test: install
	$(PYTEST)

# For everyday work.
quick: install
	$(PYTEST) -m "not slow"

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

notebooks: install
	$(BIN)/python -m scripts.build_lessons $(LESSONS)

site: install
	$(PIP) install --quiet --editable '.[site]'
	$(BIN)/python -m scripts.site

install: .venv/installed

IS_NEW_ENOUGH := -c 'import sys; sys.exit(sys.version_info < (3, 14))' 2>/dev/null

.venv/installed: pyproject.toml .python-version
	@$(PYTHON) $(IS_NEW_ENOUGH) || { \
		echo "This needs Python 3.14. If it has another name: make PYTHON=/path/to/python"; exit 1; }
	@$(PYTHON) -c 'import platform, sys; sys.exit(0 if (sys.platform, platform.machine()) != \
		("darwin", "x86_64") else "PyTorch has no build for Intel Macs. Use another computer. " \
		"On Apple silicon, use an arm64 Python.")'
	test -x $(BIN)/pip && $(BIN)/python $(IS_NEW_ENOUGH) || $(PYTHON) -m venv --clear .venv
# On Linux, PyPI's torch brings gigabytes of CUDA. With no NVIDIA GPU, first look for a CPU build.
	@if [ "$$(uname)" = Linux ] && ! nvidia-smi >/dev/null 2>&1 && ! $(PIP) show -q torch 2>/dev/null; then \
		$(PIP) install torch --retries 1 --index-url https://download.pytorch.org/whl/cpu \
		|| echo "Found no CPU build of torch. Taking the larger one from PyPI."; \
	fi
	$(PIP) install --editable '.[test]'
	touch $@
