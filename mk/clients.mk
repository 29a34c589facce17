# CLIENT picks the clients to check: go, python, asyncio or typescript.
CLIENT ?= go python asyncio typescript
CLIENT_LANGUAGES := $(sort $(CLIENT:asyncio=python))

.PHONY: test-clients test-conformance lint-clients build-client-go test-client-go

test-clients: ## Run the clients' unit tests and test-conformance; CLIENT=go picks one (needs git, Python 3.11 and Node.js 20)
test-clients: test-conformance $(addprefix test-client-,$(CLIENT_LANGUAGES))

test-conformance: ## Test the clients against the sidecar, and as installed packages
test-conformance: $(addprefix build-client-,$(CLIENT_LANGUAGES))
	TEST_CLIENTS='$(CLIENT)' $(GO_TEST) ./test/clients

lint-clients: lint-client-python lint-client-typescript ## Lint and type-check the clients that make lint leaves out

# The suite starts Python a hundred times, and a start without bytecode takes twice as long.
build-client-python: $(PYTHON_CLIENT)/compiled
$(PYTHON_CLIENT)/compiled: $(PYTHON_CLIENT)/built
	cd $(PYTHON_CLIENT)/venv/lib/*/site-packages && $(PYTHON_CLIENT_BIN)/python -m compileall -q grpc google typing_extensions.py
	@touch $@

# Without cgo, as the package tests build it, so that gRPC is compiled once for both.
build-client-go:
	CGO_ENABLED=0 go -C clients/go build -o $(CURDIR)/.cache/client-go/conformance ./internal/conformance

test-client-go:
	go -C clients/go test -count=1 -race ./...
	go -C bench test -count=1 -race ./goclient
