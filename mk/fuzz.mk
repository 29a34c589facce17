FUZZTIME ?= 10s
FUZZ ?= .
FUZZ_DIR := $(CURDIR)/.cache/fuzz
FUZZ_PACKAGES = $(sort $(dir $(shell grep -rlE '^func Fuzz' --include '*_test.go' ./api ./cmd ./internal)))

.PHONY: fuzz

# go test -fuzz would instrument every dependency, which takes minutes to compile
# and slows each input. So this instruments only our own packages.
fuzz: ## Fuzz each target whose name matches FUZZ for FUZZTIME
	@ran= failed=; \
	for package in $(FUZZ_PACKAGES); do \
		targets=$$(sed -n 's/^func \(Fuzz[A-Za-z0-9_]*\)(.*/\1/p' $$package*_test.go | grep -E '$(value FUZZ)') || continue; \
		go test -c -gcflags './...=-d=libfuzzer' -o $(FUZZ_DIR)/test $$package || exit 1; \
		for target in $$targets; do \
			echo "=== $$package $$target"; ran=1; \
			(cd $$package && $(FUZZ_DIR)/test -test.run '^$$' -test.fuzz "^$$target\$$" -test.fuzztime $(FUZZTIME) \
				-test.fuzzminimizetime 200x -test.fuzzcachedir $(FUZZ_DIR)/$$package) || failed="$$failed $$target"; \
		done; \
	done; \
	[ -n "$$ran" ] || { echo 'No fuzz target matches $(value FUZZ)'; exit 1; }; \
	[ -z "$$failed" ] || { echo "FAILED:$$failed"; exit 1; }
