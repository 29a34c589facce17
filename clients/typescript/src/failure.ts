import { RejectError, RetryError, UnavailableError } from "./errors.js";

/** Why a record failed, and what is to become of it. */
export interface Failure {
  reason: string;
  reject?: boolean;
  unavailable?: boolean;
  delayMs?: number;
  /** The frames of the error's stack, for the log. */
  frames?: string;
}

/** Translates what a handler threw. */
export function failureOf(error: unknown): Failure {
  if (!(error instanceof Error)) {
    // An object may hold the record's payload, which must stay out of logs.
    return { reason: typeof error === "string" ? error : "the handler threw a value that is no Error" };
  }
  const reason = String(error.message || error.name);
  if (error instanceof RejectError) return { reason, reject: true };
  if (error instanceof UnavailableError) return { reason, unavailable: true };
  if (error instanceof RetryError) return { reason, delayMs: error.delayMs };
  const heading = String(error);
  return { reason, frames: error.stack?.startsWith(heading) ? error.stack.slice(heading.length) : undefined };
}

/** Makes text safe for a line of the log. An error's message may hold a record's bytes. */
export function quote(text: string): string {
  const escape = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(text.slice(0, 1024)).replace(/[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu, escape);
}
