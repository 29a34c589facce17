PYTHON_CLIENT := $(CURDIR)/.cache/client-python
PYTHON_CLIENT_BIN := $(PYTHON_CLIENT)/venv/bin
PYTHON_CLIENT_SOURCES := $(addprefix clients/python/,pyproject.toml README.md) \
	$(shell find clients/python/src -type f -not -name '*.pyc')

.PHONY: build-client-python test-client-python lint-client-python generate-client-python

build-client-python: $(PYTHON_CLIENT)/built ## Build the Python client's wheel and sdist in .cache/client-python/dist (needs Python 3.11)

test-client-python: $(PYTHON_CLIENT)/venv/built ## Run the Python client's unit tests
	cd clients/python && $(PYTHON_CLIENT_BIN)/pytest -q

lint-client-python: $(PYTHON_CLIENT)/venv/built ## Run Ruff and mypy on the Python client and its benchmark, and fail if its generated code is stale
	cd clients/python && $(PYTHON_CLIENT_BIN)/ruff check --config pyproject.toml . ../../bench/python
	cd clients/python && $(PYTHON_CLIENT_BIN)/ruff format --check --config pyproject.toml . ../../bench/python
	cd clients/python && $(PYTHON_CLIENT_BIN)/mypy && $(PYTHON_CLIENT_BIN)/mypy ../../bench/python/app.py
	$(PYTHON_CLIENT_BIN)/python clients/python/generate.py $(PYTHON_CLIENT)/generated
	@for file in _api.py _api.pyi; do \
		cmp clients/python/src/kafka_sidecar/$$file $(PYTHON_CLIENT)/generated/$$file || \
			{ echo "$$file is stale: run make generate-client-python"; exit 1; }; \
	done

generate-client-python: $(PYTHON_CLIENT)/venv/built ## Generate the Python client's messages from api/proto
	$(PYTHON_CLIENT_BIN)/python clients/python/generate.py

$(PYTHON_CLIENT)/venv/built: clients/python/requirements-dev.txt
	python3 -m venv $(@D)
	$(PYTHON_CLIENT_BIN)/pip install --quiet --no-compile -r $<
	@touch $@

# The wheel is built from the sdist and installed, so the conformance app runs on what users get.
$(PYTHON_CLIENT)/built: $(PYTHON_CLIENT)/venv/built $(PYTHON_CLIENT_SOURCES)
	rm -rf $(PYTHON_CLIENT)/dist
	$(PYTHON_CLIENT_BIN)/python -m build --no-isolation --outdir $(PYTHON_CLIENT)/dist clients/python
	$(PYTHON_CLIENT_BIN)/pip install --quiet --force-reinstall --no-deps $(PYTHON_CLIENT)/dist/*.whl
	@touch $@
