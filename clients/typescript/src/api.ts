// The messages that `npm run build` generates from api/proto.

export * from "./gen/kafkasidecar/v1/consumer_pb.js";
export * from "./gen/kafkasidecar/v1/producer_pb.js";
