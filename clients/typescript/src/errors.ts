/**
 * Thrown by a handler to send the record to the dead-letter topic without further attempts.
 * If the sidecar has no such topic, the record is retried.
 */
export class RejectError extends Error {
  override name = "RejectError";
}

/** Thrown by a handler to have the record retried after a delay, in place of the sidecar's back-off. */
export class RetryError extends Error {
  override name = "RetryError";
  /** More than 24 hours counts as 24 hours. */
  readonly delayMs: number;

  constructor(message: string, options: ErrorOptions & { delayMs: number }) {
    super(message, options);
    if (typeof options.delayMs !== "number" || Number.isNaN(options.delayMs)) {
      throw new TypeError("delayMs must be a number of milliseconds");
    }
    this.delayMs = options.delayMs;
  }
}

/**
 * Thrown by a handler to blame the app and not the record, as when its database is down.
 * No attempt is spent, and the sidecar backs off and then probes with one record.
 */
export class UnavailableError extends Error {
  override name = "UnavailableError";
}

/** Says why the client cannot go on, or why a call to the sidecar failed. */
export class SidecarError extends Error {
  override name = "SidecarError";
  /** The gRPC status code, if the error is that of a call. */
  readonly code: number | undefined;

  constructor(message: string, options?: ErrorOptions & { code?: number }) {
    super(message, options);
    this.code = options?.code;
  }
}
