import { create, toBinary } from "@bufbuild/protobuf";
import { type ClientDuplexStream, status } from "@grpc/grpc-js";
import * as api from "../api.js";
import { SidecarError } from "../errors.js";
import type { Settings } from "../options.js";
import { encodeForStream, encodeStart, type Request } from "../wire/request.js";
import { decodeResponse, type Response } from "../wire/response.js";
import { Connection, fromGrpc, hasCode } from "./connection.js";
import type { Endpoint } from "./endpoint.js";
import { checkOrdering, sendToFirstRelease } from "./first-release.js";

/** Keeps a partition's next batches at hand while the acks of earlier ones travel. */
const OPEN_BATCHES = 4;

export interface StreamListener {
  /** The first is a heartbeat. */
  onResponse(response: Response): void;
  /** Says that the stream can take another verdict. */
  onSent(): void;
}

/** One attempt to connect and consume. */
export class Stream {
  /** Set with the first response. */
  connected = false;
  firstRelease = false;
  readonly #connection: Connection;
  /** Aborted once the stream is to end at once, with the error for that as the reason, or null. */
  readonly #cut = new AbortController();
  #call: ClientDuplexStream<Uint8Array, Buffer> | undefined;
  #sending = false;
  #closing = false;

  constructor(
    private readonly endpoint: Endpoint,
    private readonly settings: Pick<Settings, "maxInFlight" | "maxMessageBytes" | "requireOrdering">,
    private readonly listener: StreamListener,
  ) {
    this.#connection = new Connection(endpoint);
    this.#cut.signal.addEventListener("abort", () => this.#call?.cancel());
  }

  /** One verdict goes at a time, so that those behind it can share a message. */
  get canSend(): boolean {
    return this.connected && !this.#sending && !this.#closing && !this.#cut.signal.aborted;
  }

  /** Resolves if the stream ends by `close`, and so with every verdict taken. */
  async run(): Promise<void> {
    try {
      await this.#consumeOrReceive();
      if (!this.#closing) throw new SidecarError("the sidecar ended the stream", { code: status.UNAVAILABLE });
    } catch (error) {
      const { aborted, reason } = this.#cut.signal as { aborted: boolean; reason: unknown };
      if (reason !== null) throw aborted ? reason : error;
    } finally {
      this.#cut.abort(null);
      this.#connection.close();
    }
  }

  send(request: Request): void {
    this.#sending = true;
    if (!this.firstRelease) return void this.#call!.write(encodeForStream(request), () => this.#sent());
    sendToFirstRelease(this.#connection, request, this.#cut.signal).then(
      (result) => this.#sent(result),
      (error) => this.#cut.abort(error),
    );
  }

  /** Ends the stream in good order. */
  close(): void {
    this.#closing = true;
    if (this.firstRelease) this.#cut.abort(null);
    else this.#call!.end();
  }

  /** Ends the stream without waiting for the sidecar. */
  cancel(): void {
    this.#cut.abort(new SidecarError("the stream was cancelled", { code: status.CANCELLED }));
  }

  async #consumeOrReceive(): Promise<void> {
    const { maxInFlight, maxMessageBytes, requireOrdering } = this.settings;
    const receive = create(api.ReceiveRequestSchema, {
      subscription: this.endpoint.subscription,
      maxInFlight,
      maxMessageBytes,
    });
    try {
      await this.#read("Consume", encodeStart({ receive, requireOrdering, openBatches: OPEN_BATCHES }));
    } catch (error) {
      if (this.connected || !hasCode(error, status.UNIMPLEMENTED)) throw error;
      this.firstRelease = true;
      await this.#read("Receive", toBinary(api.ReceiveRequestSchema, receive));
    }
  }

  async #read(method: string, request: Uint8Array): Promise<void> {
    this.#cut.signal.throwIfAborted();
    const call = (this.#call = this.#connection.stream(`ConsumerService/${method}`));
    call.write(request);
    if (this.firstRelease) call.end();
    try {
      for await (const data of call as AsyncIterable<Buffer>) {
        this.#cut.signal.throwIfAborted();
        const response = decodeResponse(data);
        if (!this.connected) this.#checkFirst(response);
        this.connected = true;
        this.listener.onResponse(response);
      }
    } catch (error) {
      throw fromGrpc(error);
    }
  }

  #checkFirst(response: Response): void {
    if (response.case !== "heartbeat") {
      throw new SidecarError("the stream did not begin with a heartbeat, so this is no kafka-sidecar");
    }
    if (this.firstRelease) checkOrdering(response.value, this.settings.requireOrdering);
  }

  #sent(result?: api.VerdictResult): void {
    if (this.#cut.signal.aborted) return;
    this.#sending = false;
    if (result) this.listener.onResponse({ case: "result", value: result });
    else this.listener.onSent();
  }
}

/** Tells whether a stream's error would come again on the next one. */
export function isFatal(error: unknown): boolean {
  if (!(error instanceof SidecarError) || error.code === undefined) return true;
  const { NOT_FOUND, FAILED_PRECONDITION, INVALID_ARGUMENT, UNAUTHENTICATED, PERMISSION_DENIED, UNIMPLEMENTED } =
    status;
  return hasCode(
    error,
    NOT_FOUND,
    FAILED_PRECONDITION,
    INVALID_ARGUMENT,
    UNAUTHENTICATED,
    PERMISSION_DENIED,
    UNIMPLEMENTED,
  );
}
