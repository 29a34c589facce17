PYTHON_EXAMPLES := examples/python examples/webhook-python
NODE_EXAMPLES := examples/webhook-express
CONSUMER_PROTO := api/proto/kafkasidecar/v1/consumer.proto
# Each target is one sample, so that make -j builds and checks them side by side.
EXAMPLE_LINTS := $(addprefix lint-,$(PYTHON_EXAMPLES) $(NODE_EXAMPLES) examples/typescript examples/java examples/curl examples/compose)
COMPOSE ?= $(if $(shell command -v docker-compose),docker-compose,docker compose)

.PHONY: examples test-examples lint-examples $(EXAMPLE_LINTS)

examples: ## Build the sample apps (needs Python 3.11, Node.js 20, Java 17 and Maven)
examples: examples/java/target/built $(NODE_EXAMPLES:=/dist/app.js) examples/typescript/dist/app.js $(PYTHON_EXAMPLES:=/.venv/built)

test-examples: examples ## Run every sample app against the sidecar (also needs curl and jq)
	TEST_BROKER=embedded TEST_EXAMPLES=1 $(GO_TEST) ./test/examples

lint-examples: $(EXAMPLE_LINTS) ## Lint and type-check the sample apps (also needs ShellCheck and Compose)

# pip, Ruff and mypy are those of the Python client's environment, so that they are installed once.
$(PYTHON_EXAMPLES:=/.venv/built): %/.venv/built: %/requirements.txt $(PYTHON_CLIENT)/venv/built
	python3 -m venv --without-pip $*/.venv
	cd $* && $(PYTHON_CLIENT_BIN)/pip --python .venv/bin/python install --quiet -r requirements.txt
	@touch $@

examples/python/.venv/built: $(PYTHON_CLIENT_SOURCES)

$(NODE_EXAMPLES:=/node_modules/built): %/node_modules/built: %/package-lock.json
	cd $* && npm ci --no-audit --no-fund --ignore-scripts --loglevel=error
	@touch $@

$(NODE_EXAMPLES:=/dist/app.js): %/dist/app.js: %/node_modules/built %/src/app.ts %/tsconfig.json
	cd $* && npm run --silent build

# It borrows the client's compiler and linter, which spares a second install.
examples/typescript/dist/app.js: $(addprefix examples/typescript/,src/app.ts tsconfig.json package-lock.json) $(TS_CLIENT)/build/built
	cd examples/typescript && npm ci --omit=dev --no-audit --no-fund --ignore-scripts --loglevel=error
	$(TS_CLIENT_BIN)/tsc --project examples/typescript

examples/java/target/built: examples/java/pom.xml examples/java/src/main/java/example/App.java $(CONSUMER_PROTO)
	cd examples/java && MAVEN_OPTS="-XX:TieredStopAtLevel=1 $$MAVEN_OPTS" mvn --batch-mode --quiet compile
	@touch $@

$(addprefix lint-,$(PYTHON_EXAMPLES)): lint-%: %/.venv/built
	cd $* && $(PYTHON_CLIENT_BIN)/ruff check . && $(PYTHON_CLIENT_BIN)/ruff format --check .
	cd $* && $(PYTHON_CLIENT_BIN)/mypy --python-executable .venv/bin/python

$(addprefix lint-,$(NODE_EXAMPLES)): lint-%: %/dist/app.js
	cd $* && npm run --silent lint

lint-examples/typescript: examples/typescript/dist/app.js
	$(TS_CLIENT_BIN)/eslint --config $(TS_CLIENT)/eslint.config.js examples/typescript

lint-examples/java: examples/java/target/built
	cd examples/java && MAVEN_OPTS="-XX:TieredStopAtLevel=1 $$MAVEN_OPTS" mvn --batch-mode --quiet checkstyle:check

lint-examples/curl:
	shellcheck examples/curl/consume.sh

lint-examples/compose:
	$(COMPOSE) -f examples/compose/compose.yaml config --quiet
