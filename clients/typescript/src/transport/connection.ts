import { once } from "node:events";
import * as grpc from "@grpc/grpc-js";
import { SidecarError } from "../errors.js";
import type { Endpoint } from "./endpoint.js";

export const MIN_RECONNECT_MS = 50;
export const MAX_RECONNECT_MS = 1000;

const CHANNEL_OPTIONS: grpc.ChannelOptions = {
  // The sidecar limits what is in flight and how large a message is, so these cost no memory.
  "grpc-node.flow_control_window": 16 * 2 ** 20,
  "grpc.max_receive_message_length": -1,
  "grpc.enable_http_proxy": 0,
  "grpc.service_config_disable_resolution": 1,
  "grpc.enable_retries": 0,
  "grpc.enable_channelz": 0,
  // A new connection then starts without the back-off of an earlier one.
  "grpc.use_local_subchannel_pool": 1,
  "grpc.initial_reconnect_backoff_ms": MIN_RECONNECT_MS,
  "grpc.max_reconnect_backoff_ms": MAX_RECONNECT_MS,
  "grpc.keepalive_time_ms": 30_000,
  "grpc.keepalive_timeout_ms": 90_000,
};

const serialize = (bytes: Uint8Array): Buffer => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
const deserialize = (bytes: Buffer): Buffer => bytes;

/** Makes gRPC calls whose messages are bytes. It connects at the first. */
export class Connection {
  readonly #client: grpc.Client;

  constructor(private readonly endpoint: Endpoint) {
    const { target, credentials, servername } = endpoint;
    const options = servername ? { ...CHANNEL_OPTIONS, "grpc.ssl_target_name_override": servername } : CHANNEL_OPTIONS;
    this.#client = new grpc.Client(target, credentials, options);
  }

  /** An abort cancels the call, and throws the signal's reason. */
  async call(method: string, request: Uint8Array, signal?: AbortSignal): Promise<Buffer> {
    signal?.throwIfAborted();
    let outcome: { error: grpc.ServiceError | null; response?: Buffer } | undefined;
    const call = this.#client.makeUnaryRequest(
      path(method),
      serialize,
      deserialize,
      request,
      this.#metadata(),
      (error, response) => {
        outcome = { error, response };
      },
    );
    try {
      await once(call, "status", { signal });
    } catch {
      call.cancel();
      throw signal?.reason;
    }
    if (outcome?.error) throw fromGrpc(outcome.error);
    return outcome!.response!;
  }

  /** Opens a streaming call. One that streams only responses takes one request, and then `end`. */
  stream(method: string): grpc.ClientDuplexStream<Uint8Array, Buffer> {
    const call = this.#client.makeBidiStreamRequest(path(method), serialize, deserialize, this.#metadata());
    // Reading throws the error. One that comes after the reader has left is of no interest.
    return call.on("error", () => {});
  }

  close(): void {
    this.#client.close();
  }

  #metadata(): grpc.Metadata {
    const metadata = new grpc.Metadata();
    const token = this.endpoint.token();
    if (token) metadata.set("authorization", `Bearer ${token}`);
    return metadata;
  }
}

function path(method: string): string {
  return `/kafkasidecar.v1.${method}`;
}

/** Turns the error of a call into a SidecarError, and leaves others as they are. */
export function fromGrpc(error: unknown): unknown {
  const { code, details } = error as Partial<grpc.ServiceError>;
  return typeof code === "number" && details !== undefined ? new SidecarError(details, { code }) : error;
}

export function hasCode(error: unknown, ...codes: grpc.status[]): error is SidecarError & { code: number } {
  return error instanceof SidecarError && error.code !== undefined && codes.includes(error.code);
}
