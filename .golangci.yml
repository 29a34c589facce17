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
            - "!**/internal/demo/**"
          deny:
            - pkg: github.com/twmb/franz-go
              desc: franz-go is for tests and the demo; the product uses confluent-kafka-go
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
