import { Consumer } from "./consumer.js";
import { type ConsumeOptions, settingsOf } from "./options.js";
import { checkHandler, type Handler } from "./record.js";
import { Endpoint } from "./transport/endpoint.js";

/**
 * Calls the handler for each record until `options.signal` is aborted. It then lets running
 * handlers finish, sends their verdicts, gives back the other records, and resolves.
 *
 * It waits for a sidecar that is not there, and reconnects to one that restarts. It rejects with a
 * `SidecarError` for what waiting cannot mend: a wrong token, an unknown subscription, too weak an
 * ordering, or a handler that ignores its signal at a time-out. The process should exit then.
 */
export async function consume(handler: Handler, options: ConsumeOptions = {}): Promise<void> {
  checkHandler(handler);
  const consumer = new Consumer(handler, options, new Endpoint(options), settingsOf(options));
  const { signal } = options;
  if (signal?.aborted) return;
  const stop = (): void => consumer.stop();
  signal?.addEventListener("abort", stop);
  try {
    await consumer.run();
  } finally {
    signal?.removeEventListener("abort", stop);
  }
}

/**
 * Is `consume` that SIGTERM and SIGINT stop too. A further SIGINT ends the process at once.
 * A further SIGTERM does not, since wrappers may send it twice.
 */
export async function run(handler: Handler, options: ConsumeOptions = {}): Promise<void> {
  const stopper = new AbortController();
  const stop = (): void => {
    process.off("SIGINT", stop);
    options.signal?.removeEventListener("abort", stop);
    stopper.abort();
  };
  process.on("SIGTERM", stop).on("SIGINT", stop);
  options.signal?.addEventListener("abort", stop);
  if (options.signal?.aborted) stop();
  try {
    await consume(handler, { ...options, signal: stopper.signal });
  } finally {
    stop();
    process.off("SIGTERM", stop);
  }
}
