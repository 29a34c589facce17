# Fault tests on Apache Kafka. They need Linux, Java 17, and Maven or TEST_KAFKA_HOME.
SEED ?= 1
SEEDS ?= 30
SOAK ?= 20m
ORDERS ?= 750000
APPS ?= webhook receive go python asyncio typescript

# Every wait in them has a limit of its own.
CHAOS_TEST := TEST_BROKER=kafka go test -count=1 -timeout 0 -v ./test/chaos
ASAN_BINARY := $(CURDIR)/bin/sidecar-asan
UNDER_ASAN := TEST_BINARY=$(ASAN_BINARY) LSAN_OPTIONS=suppressions=$(CURDIR)/test/bed/leaks.supp:print_suppressions=0

.PHONY: chaos chaos-campaign chaos-publish chaos-mutants soak chaos-asan test-asan build-asan

chaos: ## Run SEEDS seeds of faults from SEED on, and check the promises (Linux, Apache Kafka)
	$(CHAOS_TEST) -run '^TestChaos$$' -seed $(SEED) -seeds $(SEEDS) $(TESTFLAGS)

# A run that fails does not stop the next. The last prints the totals of all three.
CAMPAIGN_TOTALS := $(CURDIR)/.cache/chaos-totals.json
CAMPAIGN_RUN = $(MAKE) --no-print-directory chaos TESTFLAGS='-rounds 4 -span 45s -records 1900000 -totals $(CAMPAIGN_TOTALS) $(TESTFLAGS)'

chaos-campaign: ## Run long seeds of faults on Kafka 4.4, 3.9 and 2.8, and print their totals (Linux, Maven)
	mkdir -p $(dir $(CAMPAIGN_TOTALS)) && rm -f $(CAMPAIGN_TOTALS)
	failed=0; \
	$(CAMPAIGN_RUN) SEED=21 SEEDS=4 KAFKA=2.8.2 || failed=1; \
	$(CAMPAIGN_RUN) SEED=17 SEEDS=4 KAFKA=3.9.1 || failed=1; \
	$(CAMPAIGN_RUN) SEED=1 SEEDS=16 || failed=1; \
	exit $$failed

chaos-publish: SEEDS = 4
chaos-publish: $(addprefix build-client-,$(filter go python typescript,$(APPS:asyncio=python)))
chaos-publish: ## Have APPS turn ORDERS orders a seed into invoices under faults, and audit them (Linux, Apache Kafka)
	$(CHAOS_TEST) -run '^TestInvoices$$' -seed $(SEED) -seeds $(SEEDS) -orders $(ORDERS) -apps '$(APPS)' $(TESTFLAGS)

chaos-mutants: ## Break the sidecar in seven ways (or the one named by MUTANT), and see the checkers catch each
	$(CHAOS_TEST) -run '^TestMutants$$/$(MUTANT)' -mutants -seed $(SEED) $(TESTFLAGS)

soak: build-client-go ## Rebalance for the time SOAK with everything on, and fail if memory, goroutines, threads or descriptors grow
	$(CHAOS_TEST) -run '^TestSoak$$' -seed $(SEED) -soak $(SOAK) $(TESTFLAGS)

build-asan:
	go build -asan -o $(ASAN_BINARY) ./cmd/sidecar

# The sanitizer slows the sidecar down, so it gets fewer records.
chaos-asan: build-asan ## Run make chaos with the sidecar under the address sanitizer
	$(UNDER_ASAN) $(MAKE) chaos TESTFLAGS='-records 100000 $(TESTFLAGS)'

test-asan: build-asan ## Run the black-box tests with the sidecar under the address sanitizer
	$(UNDER_ASAN) go run $(TOGETHER) $(BLACK_BOX)
