# One set of flags for every command, so that they share Go's build cache.
# grpcnotrace drops gRPC's debug pages, whose templates keep the linker from removing
# unused methods. That saves an idle sidecar over 3 MiB.
export GOFLAGS := -trimpath -tags=grpcnotrace $(GOFLAGS)

TOOLS := $(CURDIR)/.cache/tools
GENERATORS := $(addprefix $(TOOLS)/,buf protoc-gen-go protoc-gen-go-grpc protoc-gen-grpc-gateway protoc-gen-openapiv2)
GENERATED := api/gen api/openapi
# Every Go module that holds code.
MODULES := $(patsubst %/go.mod,%,$(shell find . -name go.mod -not -path './tools/*' -not -path '*/.*/*' -not -path '*/node_modules/*'))

# Go's test cache does not see the binary that the black-box tests build.
# The time-out includes a test's wait for its turn to start brokers.
GO_TEST := go test -count=1 -timeout 40m $(TESTFLAGS)

# The black-box tests, grouped by what a user does.
BLACK_BOX := $(addprefix ./test/,consume webhook failures rebalance recovery clusters operate publish)
# They wait most of the time, so their packages run side by side. Under this program
# they share one binary, one Kafka and one limit on parallel tests.
TOGETHER := ./test/bed/together $(GO_TEST) -p $(words $(BLACK_BOX))

# KAFKA chooses the version of Apache Kafka for the tests and the faults.
ifdef KAFKA
export TEST_KAFKA_VERSION := $(KAFKA)
endif

.PHONY: build test test-kafka bench-memory lint vulncheck generate check-generated tools clean help

build: ## Build bin/sidecar
	go build -o bin/sidecar ./cmd/sidecar

test: test-client-go ## Run all tests on the embedded broker, under the race detector
	@# The other packages go first. Beside the black-box tests they would starve them of CPU.
	TEST_BROKER=embedded $(GO_TEST) -race $$(go list ./... | grep -vE "/test/($$(echo $(notdir $(BLACK_BOX)) | tr ' ' '|'))$$")
	@# Here only the sidecar has the race detector. It would slow the embedded broker too.
	TEST_BROKER=embedded go run -race $(TOGETHER) $(BLACK_BOX)
	@# Without the race detector the simulation has time for more seeds, and allocations can be counted.
	$(GO_TEST) ./internal/subscription ./internal/offsets -run 'Simulation|CostMemory'

test-kafka: ## Run the black-box tests on Apache Kafka; KAFKA=3.9.1 picks a version (needs Java 17, and Maven or TEST_KAFKA_HOME)
	TEST_BROKER=kafka go run $(TOGETHER) $(BLACK_BOX) ./test/...

bench-memory: ## Measure peak memory under backlogs on Apache Kafka (Linux, 3 GB of disk)
	TEST_BROKER=kafka go test -timeout 60m -p 1 -run '^$$' -bench Memory -benchtime 1x $(TESTFLAGS) $(BLACK_BOX)

# The linters open the files that cgo's cached output names, and under -trimpath another
# checkout may have cached that. A harmless flag keeps the two apart, for our packages alone.
lint: export GOFLAGS += -gcflags=github.com/kafkasidecar/kafka-sidecar/...=-D=$(CURDIR)
lint: $(TOOLS)/golangci-lint $(TOOLS)/buf breaking ## Run go vet, golangci-lint and buf's checks
	for module in $(MODULES); do \
		(cd $$module && go vet ./... && $(TOOLS)/golangci-lint run --allow-parallel-runners ./...) || exit 1; \
	done
	$(TOOLS)/buf lint
	$(TOOLS)/buf format --diff --exit-code

vulncheck: $(TOOLS)/govulncheck ## Fail if the sidecar calls Go code with a known vulnerability (VULNDB names a mirror of the database)
	$(TOOLS)/govulncheck $(if $(VULNDB),-db $(VULNDB)) -tags grpcnotrace ./cmd/... ./api/...

generate: $(GENERATORS) ## Generate Go and OpenAPI from api/proto
	PATH="$(TOOLS):$$PATH" buf generate

check-generated: $(GENERATORS) ## Fail if generated code is stale or a go.mod is untidy
	rm -rf .cache/generated
	PATH="$(TOOLS):$$PATH" buf generate --output .cache/generated
	for dir in $(GENERATED); do \
		diff -ru $$dir .cache/generated/$$dir || { echo "$$dir is stale: run make generate"; exit 1; }; \
	done
	for module in $(MODULES); do go -C $$module mod tidy -diff || exit 1; done

tools: $(GENERATORS) $(TOOLS)/golangci-lint $(TOOLS)/govulncheck ## Build the tools that tools/go.mod pins

$(TOOLS)/%: tools/go.mod tools/go.sum
	go -C tools build -o $@ $$(go -C tools list tool | grep '/$*$$')
	@touch $@

clean: ## Remove what the other targets made
	rm -rf bin dist .cache

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "%-18s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

-include mk/*.mk
