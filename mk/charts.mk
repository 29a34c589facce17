.PHONY: test-charts dist-charts

test-charts: ## Test the Helm charts and "sidecar inject" (needs helm, kustomize, kube-apiserver and etcd)
	TEST_BROKER=embedded $(GO_TEST) -tags grpcnotrace,charts ./test/charts

dist-charts: ## Package the Helm charts into dist/ (needs helm)
	helm dependency update --skip-refresh charts/kafka-sidecar
	helm package --destination dist charts/kafka-sidecar-lib charts/kafka-sidecar
