version: v2
plugins:
  - local: protoc-gen-go
    out: api/gen
    opt: paths=source_relative
  - local: protoc-gen-go-grpc
    out: api/gen
    opt: paths=source_relative
  - local: protoc-gen-grpc-gateway
    out: api/gen
    opt:
      - paths=source_relative
      - grpc_api_configuration=api/http.yaml
  - local: protoc-gen-openapiv2
    out: api/openapi
    strategy: all
    opt:
      - grpc_api_configuration=api/http.yaml
      - allow_merge=true
      - merge_file_name=kafkasidecar
