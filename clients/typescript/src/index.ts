export { consume, run } from "./consume.js";
export { RejectError, RetryError, SidecarError, UnavailableError } from "./errors.js";
export type { Callbacks, Partition, Recovery } from "./notices.js";
export type { ConnectionOptions, ConsumeOptions, Logger, Ordering } from "./options.js";
export type { Bytes, Output, OutputHeaders } from "./output.js";
export { PublishError, type PublishFailure, Publisher, type PublishResult } from "./publisher.js";
export type { Handler, Header, KafkaRecord, Schema } from "./record.js";
