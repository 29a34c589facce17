VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
IMAGE ?= kafka-sidecar:$(VERSION)
# docker, podman or buildah.
IMAGE_BUILDER ?= docker

DIST_NAME = kafka-sidecar_$(VERSION)_$(shell go env GOOS)_$(shell go env GOARCH)
BINDING_DIR = $$(go list -m -f '{{.Dir}}' github.com/confluentinc/confluent-kafka-go/v2)
SHA256SUM = $(if $(shell command -v sha256sum),sha256sum,shasum -a 256)

.PHONY: dist image

dist: ## Make a release archive and SHA256SUMS in dist/ (set GOARCH and CC to cross-compile)
	rm -rf dist/$(DIST_NAME)
	CGO_ENABLED=1 go build -ldflags '-s -w -X main.version=$(VERSION)' -o dist/$(DIST_NAME)/sidecar ./cmd/sidecar
	cp -R LICENSE api/proto api/openapi dist/$(DIST_NAME)/
	install -m 644 "$(BINDING_DIR)/kafka/librdkafka_vendor/LICENSES.txt" dist/$(DIST_NAME)/LICENSES.librdkafka
	tar -C dist -czf dist/$(DIST_NAME).tar.gz $(DIST_NAME)
	rm -rf dist/$(DIST_NAME)
	cd dist && $(SHA256SUM) kafka-sidecar_$(VERSION)_*.tar.gz >SHA256SUMS

image: ## Build the container image, tagged as IMAGE
	$(IMAGE_BUILDER) build --build-arg VERSION=$(VERSION) -t $(IMAGE) $(IMAGE_FLAGS) .
