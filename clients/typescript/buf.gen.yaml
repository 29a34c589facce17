version: v2
clean: true
inputs:
  - directory: ../../api/proto
    paths:
      - ../../api/proto/kafkasidecar/v1/consumer.proto
      - ../../api/proto/kafkasidecar/v1/producer.proto
plugins:
  - local: protoc-gen-es
    out: src/gen
    opt: [target=ts, import_extension=js]
