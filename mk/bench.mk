BENCH_DIR := $(CURDIR)/.cache/bench
BENCH_BIN := $(BENCH_DIR)/bin

# Dapr's dependencies take minutes to compile, so only `make bench` builds them.
MODULES := $(filter-out ./bench/dapr,$(MODULES))

# The two slow peers are built only for a run that has their rows.
for-row = $(if $(findstring $1,$(or $(ROWS),$1)),$2)
BENCH_PEERS := $(call for-row,dapr,$(BENCH_BIN)/dapr) $(call for-row,camel,$(BENCH_DIR)/camel)

.PHONY: bench bench-stop bench-programs

bench: bench-programs $(if $(SIDECAR),,build) $(BENCH_DIR)/kafka $(BENCH_PEERS) ## Compare the sidecar with its peers on Apache Kafka (see docs/performance.md)
	$(BENCH_BIN)/bench -dir $(BENCH_DIR) -sidecar $(or $(SIDECAR),bin/sidecar) \
		$(if $(ROWS),-rows $(ROWS)) $(if $(ROUNDS),-rounds $(ROUNDS)) $(if $(SCALE),-scale $(SCALE)) \
		$(if $(KEEP),-keep) $(if $(PPROF),-pprof $(PPROF)) $(BENCHFLAGS)

bench-stop: bench-programs ## Stop the broker that make bench KEEP=1 left running, and delete its data
	$(BENCH_BIN)/bench -dir $(BENCH_DIR) -stop

bench-programs:
	go -C bench build -o $(BENCH_BIN)/ . ./app

$(BENCH_BIN)/dapr: $(wildcard bench/dapr/*)
	go -C bench/dapr build -o $@ .
	@touch $@

# A directory of jars gets its name only once it is complete.
fetch-jars = rm -rf $@ $@.new && mvn --batch-mode --quiet --file $< dependency:copy-dependencies -DoutputDirectory=$@.new

$(BENCH_DIR)/kafka: test/bed/pom.xml
	$(fetch-jars)
	mv $@.new $@

$(BENCH_DIR)/camel: bench/camel/pom.xml bench/camel/Forward.java
	$(fetch-jars)
	javac -proc:none -cp '$@.new/*' -d $@.new bench/camel/Forward.java
	mv $@.new $@
