# The binary links glibc, so the runtime's must be at least as new as the builder's.
# Both are Debian 13, which is trixie: change them together.
ARG BUILD_IMAGE=docker.io/library/golang:1.26-trixie
ARG RUNTIME_IMAGE=gcr.io/distroless/base-nossl-debian13:nonroot

FROM --platform=$BUILDPLATFORM $BUILD_IMAGE AS build
ARG TARGETARCH

# cgo needs a C compiler for the target. A cross compiler is far quicker than emulation.
RUN case "$TARGETARCH" in \
      amd64) cpu=x86_64 ;; \
      arm64) cpu=aarch64 ;; \
      *) echo "cannot build for '$TARGETARCH': use --platform linux/amd64 or linux/arm64" >&2; exit 1 ;; \
    esac \
 && if ! command -v "$cpu-linux-gnu-gcc"; then \
      apt-get update -q \
      && apt-get install -qy --no-install-recommends "gcc-$(echo $cpu | tr _ -)-linux-gnu" "libc6-dev-$TARGETARCH-cross"; \
    fi \
 && go env -w CGO_ENABLED=1 GOARCH="$TARGETARCH" CC="$cpu-linux-gnu-gcc"

WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download

COPY . .
ARG VERSION
RUN go build -trimpath -tags=grpcnotrace -buildvcs=false -ldflags "-s -w -X main.version=$VERSION" -o /out/sidecar ./cmd/sidecar \
 && binding=$(go list -m -f '{{.Dir}}' github.com/confluentinc/confluent-kafka-go/v2) \
 && install -D -m 644 LICENSE /out/doc/LICENSE \
 && install -m 644 "$binding/kafka/librdkafka_vendor/LICENSES.txt" /out/doc/LICENSES.librdkafka

FROM $RUNTIME_IMAGE
ARG VERSION
LABEL org.opencontainers.image.title="kafka-sidecar" \
      org.opencontainers.image.version="$VERSION" \
      org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /out/sidecar /usr/local/bin/sidecar
COPY --from=build /out/doc /usr/share/doc/kafka-sidecar

# The kubelet probes the pod's address. The API stays on loopback.
ENV SIDECAR_HEALTH_LISTEN=:7072
# glibc allows eight arenas for each of the node's cores, whatever the container's
# limits, and each keeps what librdkafka's threads have freed.
ENV MALLOC_ARENA_MAX=2
# Each of Go's threads would also keep a cache of the blocks that it has freed. Those of
# closed Kafka clients lie all over the heap, and each keeps its page resident.
ENV GLIBC_TUNABLES=glibc.malloc.tcache_count=0
EXPOSE 7072

# A number, so that the kubelet can check runAsNonRoot.
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/sidecar"]
CMD ["run"]
