.PHONY: test-observe

test-observe: ## Test the live page, alerts and dashboard (needs chromium, prometheus and promtool)
	TEST_BROKER=embedded $(GO_TEST) -tags grpcnotrace,observe ./test/observe
