module github.com/kafkasidecar/kafka-sidecar/examples/go

go 1.26.0

require github.com/kafkasidecar/kafka-sidecar/clients/go v0.0.0

require (
	golang.org/x/net v0.63.0 // indirect
	golang.org/x/sys v0.50.0 // indirect
	golang.org/x/text v0.44.0 // indirect
	google.golang.org/genproto/googleapis/rpc v0.0.0-20261202194610-22e8acf14972 // indirect
	google.golang.org/grpc v1.85.0 // indirect
	google.golang.org/protobuf v1.36.12 // indirect
)

// Your own app needs no such line: it gets the client with `go get`.
replace github.com/kafkasidecar/kafka-sidecar/clients/go => ../../clients/go
