# CLIENT picks the clients to test: go, python, asyncio or typescript.
CLIENT ?= go python asyncio typescript
CLIENT_LANGUAGES := $(sort $(CLIENT:asyncio=python))

.PHONY: test-clients build-conformance-go build-conformance-python build-conformance-typescript

test-clients: ## Test the clients against the sidecar, and as installed packages; CLIENT=go picks one (needs git, Python 3.11 and Node.js 20)
test-clients: $(addprefix build-conformance-,$(CLIENT_LANGUAGES))
	TEST_CLIENTS='$(CLIENT)' $(GO_TEST) ./test/clients

build-conformance-go:
	go -C clients/go build -o $(CURDIR)/.cache/client-go/conformance ./internal/conformance

build-conformance-python: build-client-python
build-conformance-typescript: build-client-typescript
