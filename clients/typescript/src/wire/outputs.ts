import { toBinary } from "@bufbuild/protobuf";
import * as api from "../api.js";

// What one call may publish. Of the 8 MiB that it may have, some is left for its other fields.
const MAX_BYTES = 8 * 2 ** 20 - 1024;
const MAX_OUTPUTS = 100_000;
const MAX_HEADERS = 400_000;
/** The most that an output's tag and length take. */
const FRAMING_BYTES = 5;

/**
 * Encoded outputs that fit in one call. A call that the sidecar cannot read would end the
 * stream, so such an output fails in the handler that gives it.
 */
export class OutputList {
  readonly encoded: Uint8Array[] = [];
  /** What they add to a request. */
  bytes = 0;
  #headers = 0;

  add(output: api.OutputRecord): void {
    const encoded = toBinary(api.OutputRecordSchema, output);
    const bytes = this.bytes + encoded.length + FRAMING_BYTES;
    const headers = this.#headers + output.headers.length;
    if (bytes > MAX_BYTES || headers > MAX_HEADERS || this.encoded.length >= MAX_OUTPUTS) {
      throw new RangeError(
        "the outputs are too much for one call, which takes 100,000 outputs, 400,000 headers and 8 MiB",
      );
    }
    this.encoded.push(encoded);
    this.bytes = bytes;
    this.#headers = headers;
  }
}
