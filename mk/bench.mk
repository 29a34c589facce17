BENCH_DIR := $(CURDIR)/.cache/bench
BENCH_BIN := $(BENCH_DIR)/bin
# Several checkouts can share a kept broker by naming the same directory.
BROKER_DIR := $(BENCH_DIR)
BENCH := $(BENCH_BIN)/bench -dir $(BENCH_DIR) -broker-dir $(BROKER_DIR)

# Dapr's dependencies take minutes to compile, so only `make bench` builds them.
MODULES := $(filter-out ./bench/dapr,$(MODULES))

# What is slow to build or install is made only for a run that has its row.
comma := ,
for-rows = $(if $(filter all $1,$(subst $(comma), ,$(or $(ROWS),all))),$2)
BENCH_PEERS := $(call for-rows,goals dapr,$(BENCH_BIN)/dapr) $(call for-rows,goals cpu,$(BENCH_BIN)/released) \
	$(call for-rows,goals python,bench-python) $(call for-rows,goals typescript,bench-node) $(call for-rows,camel,$(BENCH_DIR)/camel)

.PHONY: bench bench-stop bench-programs bench-python bench-node

bench: bench-programs $(if $(SIDECAR),,build) $(BROKER_DIR)/kafka $(BENCH_PEERS) ## Compare the sidecar with its peers on Apache Kafka (see docs/performance.md)
	$(BENCH) -sidecar $(or $(SIDECAR),bin/sidecar) \
		$(if $(ROWS),-rows $(ROWS)) $(if $(ROUNDS),-rounds $(ROUNDS)) $(if $(SCALE),-scale $(SCALE)) \
		$(if $(KEEP),-keep) $(if $(PPROF),-pprof $(PPROF)) $(BENCHFLAGS)

bench-stop: bench-programs ## Stop the broker that make bench KEEP=1 left running, and delete its data
	$(BENCH) -stop

bench-programs:
	go -C bench build -o $(BENCH_BIN)/ . ./app

$(BENCH_BIN)/dapr: $(wildcard bench/dapr/*)
	go -C bench/dapr build -o $@ .
	@touch $@

$(BENCH_BIN)/released:
	rm -rf $@.source && mkdir -p $@.source
	git archive 4dacc2362ece74bd8367b7e13432f423df874ae9 | tar -x -C $@.source
	go -C $@.source build -buildvcs=false -o $@ ./cmd/sidecar
	rm -rf $@.source

bench-python:
	test -d $(BENCH_DIR)/python || python3 -m venv $(BENCH_DIR)/python
	$(BENCH_DIR)/python/bin/pip install --quiet --requirement bench/python/requirements.txt ./clients/python

bench-node: build-client-typescript bench/node/node_modules/built

# Confluent's binary is not on npm, so it is compiled from the package's sources, which takes minutes.
# With dynamic linking and Node's own headers that build downloads nothing.
bench/node/node_modules/built: bench/node/package-lock.json
	cd bench/node && npm ci --no-audit --no-fund --ignore-scripts --loglevel=error
	cd bench/node && CKJS_LINKING=dynamic MAKEFLAGS=-l4 npm explore @confluentinc/kafka-javascript -- \
		node-gyp rebuild --nodedir=$$(node -p 'path.resolve(process.execPath, "../..")') >node_modules/build.log 2>&1 || \
		{ tail -n 30 node_modules/build.log; exit 1; }
	@touch $@

# A directory of jars gets its name only once it is complete.
fetch-jars = rm -rf $@ $@.new && mvn --batch-mode --quiet --file $< dependency:copy-dependencies -DoutputDirectory=$@.new

$(BROKER_DIR)/kafka: test/bed/pom.xml
	$(fetch-jars)
	mv $@.new $@

$(BENCH_DIR)/camel: bench/camel/pom.xml bench/camel/Forward.java
	$(fetch-jars)
	javac -proc:none -cp '$@.new/*' -d $@.new bench/camel/Forward.java
	mv $@.new $@
