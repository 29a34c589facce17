import { fromBinary } from "@bufbuild/protobuf";
import { status } from "@grpc/grpc-js";
import * as api from "./api.js";
import { SidecarError } from "./errors.js";
import type { ConnectionOptions } from "./options.js";
import { type Output, outputMessage } from "./output.js";
import { Connection, hasCode } from "./transport/connection.js";
import { Endpoint } from "./transport/endpoint.js";
import { CANNOT_PUBLISH } from "./transport/first-release.js";
import { OutputList } from "./wire/outputs.js";
import { encodePublish } from "./wire/request.js";

/** Where an output was written. */
export interface PublishResult {
  topic: string;
  partition: number;
  offset: bigint;
}

/** Why an output may not be written. */
export interface PublishFailure {
  topic: string;
  /**
   * - refused: the broker refuses what it holds, and sending it again does not help.
   * - unavailable: it is not written, and may be sent again once the cause is gone.
   * - unconfirmed: Kafka did not confirm it, and it may be written all the same.
   */
  failure: "refused" | "unavailable" | "unconfirmed";
  message: string;
}

/** Says that some outputs of a call failed. Others may be written. */
export class PublishError extends Error {
  override name = "PublishError";

  constructor(
    message: string,
    /** One for each output, in their order. */
    readonly results: (PublishResult | PublishFailure)[],
  ) {
    super(message);
  }
}

/** Writes records that answer no consumed record. For a handler's results, use `record.emit`. */
export class Publisher {
  readonly #subscription: string;
  readonly #connection: Connection;

  /** It connects when it is first used. */
  constructor(options: ConnectionOptions = {}) {
    const endpoint = new Endpoint(options);
    this.#subscription = endpoint.subscription;
    this.#connection = new Connection(endpoint);
  }

  /**
   * Resolves once all in-sync replicas have the outputs. It rejects with a `PublishError` if some
   * have failed, and with a `SidecarError` if the whole call has, as while the sidecar is away.
   * It is never part of a transaction, so repeating a call repeats its outputs.
   */
  async publish(outputs: readonly Output[], options: { signal?: AbortSignal } = {}): Promise<PublishResult[]> {
    const list = new OutputList();
    for (const output of outputs) list.add(outputMessage(output));
    if (list.encoded.length === 0) return [];
    const response = await this.#call(encodePublish(this.#subscription, list.encoded), options.signal);
    const results = fromBinary(api.PublishResponseSchema, response).results.map(resultOf);
    const failed = results.find((result) => "failure" in result);
    if (failed) throw new PublishError(`publishing to ${failed.topic}: ${failed.message}`, results);
    return results as PublishResult[];
  }

  /** Ends the connection once the calls that are under way have ended. */
  close(): void {
    this.#connection.close();
  }

  async #call(request: Uint8Array, signal?: AbortSignal): Promise<Buffer> {
    try {
      return await this.#connection.call("ProducerService/Publish", request, signal);
    } catch (error) {
      throw hasCode(error, status.UNIMPLEMENTED) ? new SidecarError(CANNOT_PUBLISH, { code: error.code }) : error;
    }
  }
}

function resultOf({
  topic,
  partition = 0,
  offset = 0n,
  failure,
  error,
}: api.PublishResult): PublishResult | PublishFailure {
  switch (failure) {
    case api.PublishResult_Failure.UNSPECIFIED:
      return { topic, partition, offset };
    case api.PublishResult_Failure.REFUSED:
      return { topic, failure: "refused", message: error };
    case api.PublishResult_Failure.UNAVAILABLE:
      return { topic, failure: "unavailable", message: error };
    default:
      // A kind of a later release promises nothing either.
      return { topic, failure: "unconfirmed", message: error };
  }
}
