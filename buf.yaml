version: v2
modules:
  - path: api/proto
lint:
  use:
    - STANDARD
    - COMMENTS
breaking:
  use:
    - FILE
