FUZZTIME ?= 10s
FUZZ ?= .
FUZZ_PACKAGES = $(sort $(dir $(shell grep -rlE '^func Fuzz' --include '*_test.go' ./api ./cmd ./internal)))

.PHONY: fuzz

# Go fuzzes one target at a time. It would spend a short run shrinking its first find.
fuzz: ## Fuzz each target whose name matches FUZZ for FUZZTIME
	@ran= failed=; \
	for package in $(FUZZ_PACKAGES); do \
		for target in $$(sed -n 's/^func \(Fuzz[A-Za-z0-9_]*\)(.*/\1/p' $$package*_test.go | grep -E '$(value FUZZ)'); do \
			echo "=== $$package $$target"; ran=1; \
			go test $$package -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 100x $(TESTFLAGS) || failed="$$failed $$target"; \
		done; \
	done; \
	[ -n "$$ran" ] || { echo 'No fuzz target matches $(value FUZZ)'; exit 1; }; \
	[ -z "$$failed" ] || { echo "FAILED:$$failed"; exit 1; }
