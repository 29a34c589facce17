version: "2"

run:
  tests: true
  build-tags:
    - grpcnotrace
    - charts
    - observe

linters:
  default: standard
  enable:
    - asciicheck
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - exhaustive
    - gocheckcompilerdirectives
    - gocognit
    - gocritic
    - intrange
    - makezero
    - misspell
    - nilerr
    - nilnesserr
    - nolintlint
    - reassign
    - revive
    - sloglint
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    depguard:
      rules:
        one-kafka-client:
          files:
            - "!$test"
            - "!**/test/**"
            - "!**/bench/**"
            - "!**/internal/embedded/**"
          deny:
            - pkg: github.com/twmb/franz-go
              desc: franz-go is for tests and the embedded broker; the product uses confluent-kafka-go
          list-mode: lax
          allow:
            - github.com/twmb/franz-go/pkg/sr$
        # No cgo, config, protobuf or gRPC.
        decisions-only:
          files:
            - "**/internal/ack/**"
            - "**/internal/dispatch/**"
            - "**/internal/delivery/**"
            - "**/internal/park/**"
            - "!$test"
          list-mode: strict
          allow:
            - $gostd
            - golang.org/x/time/rate
            - github.com/kafkasidecar/kafka-sidecar/internal/ack
            - github.com/kafkasidecar/kafka-sidecar/internal/delivery
            - github.com/kafkasidecar/kafka-sidecar/internal/park
            - github.com/kafkasidecar/kafka-sidecar/internal/record
            - github.com/kafkasidecar/kafka-sidecar/internal/wake
          deny:
            - pkg: C$
              desc: decisions use no cgo
        # Where a partition starts is decided without a Kafka client.
        pure-recovery:
          files:
            - "**/internal/recover/**"
            - "!$test"
          list-mode: strict
          allow:
            - $gostd
            - github.com/kafkasidecar/kafka-sidecar/internal/config
            - github.com/kafkasidecar/kafka-sidecar/internal/record
        # gRPC codes belong to the server.
        no-grpc-in-the-core:
          files:
            - "**/internal/subscription/**"
            - "**/internal/group/**"
            - "**/internal/topics/**"
            - "**/internal/worker/**"
            - "**/internal/commit/**"
            - "**/internal/checkpoint/**"
            - "**/internal/locate/**"
            - "**/internal/redrive/**"
            - "**/internal/command/**"
            - "**/internal/dlq/**"
            - "**/internal/skip/**"
            - "**/internal/replay/**"
            - "**/internal/scan/**"
            - "**/internal/publish/**"
            - "!$test"
          deny:
            - pkg: google.golang.org/grpc
              desc: return a refusal, and leave gRPC codes to package admin
        # Only package subscription knows all the parts.
        no-parent:
          files:
            - "**/internal/group/**"
            - "**/internal/topics/**"
            - "**/internal/worker/**"
            - "**/internal/commit/**"
            - "**/internal/checkpoint/**"
            - "**/internal/locate/**"
            - "**/internal/redrive/**"
            - "**/internal/command/**"
            - "**/internal/dlq/**"
            - "**/internal/skip/**"
            - "**/internal/replay/**"
            - "**/internal/scan/**"
            - "**/internal/publish/**"
            - "**/internal/deadletter/**"
            - "**/internal/retrytopic/**"
            - "!$test"
          deny:
            - pkg: github.com/kafkasidecar/kafka-sidecar/internal/subscription
              desc: a part is handed what it needs, never its parent
        # These serve workers, and know none.
        below-the-worker:
          files:
            - "**/internal/topics/**"
            - "**/internal/commit/**"
            - "**/internal/checkpoint/**"
            - "**/internal/locate/**"
            - "**/internal/redrive/**"
            - "**/internal/command/**"
            - "**/internal/dlq/**"
            - "**/internal/skip/**"
            - "**/internal/replay/**"
            - "**/internal/scan/**"
            - "**/internal/publish/**"
            - "**/internal/deadletter/**"
            - "**/internal/retrytopic/**"
            - "!$test"
          deny:
            - pkg: github.com/kafkasidecar/kafka-sidecar/internal/worker
              desc: declare an interface for what you need
            - pkg: github.com/kafkasidecar/kafka-sidecar/internal/group
              desc: declare an interface for what you need
    exhaustive:
      default-signifies-exhaustive: true
    gocognit:
      min-complexity: 30
    gocritic:
      disabled-checks:
        # Both fire on the code that cgo generates.
        - dupSubExpr
        - underef
    nolintlint:
      require-explanation: true
      require-specific: true
    sloglint:
      key-naming-case: snake
  exclusions:
    generated: strict
    presets:
      - comments
      - std-error-handling
    rules:
      # A test that passes t first and a context second is the usual form.
      - path: (_test\.go|^test/)
        text: context-as-argument
      # Handlers in tests name the parameters of the signature that they fill.
      - path: _test\.go
        text: unused-parameter

formatters:
  enable:
    - gofmt
    - goimports

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
