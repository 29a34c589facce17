import { WireType } from "@bufbuild/protobuf/wire";

export const varintTag = (field: number): number => (field << 3) | WireType.Varint;
export const delimitedTag = (field: number): number => (field << 3) | WireType.LengthDelimited;

/** Steps through the fields of an encoded protobuf message, and allocates nothing. */
export class Fields {
  tag = 0;
  /** The value of a varint field. It is exact up to 2^53. */
  number = 0;
  /** Where the content of a delimited field starts. */
  start = 0;
  /** Where the field ends. */
  end: number;
  readonly #data: Buffer;
  readonly #limit: number;

  constructor(data: Buffer, start = 0, limit = data.length) {
    this.#data = data;
    this.end = start;
    this.#limit = limit;
  }

  /** Moves to the next field, and tells whether there is one. */
  next(): boolean {
    if (this.end >= this.#limit) return false;
    this.tag = this.#varint();
    const length = this.#contentLength(this.tag & 7);
    this.start = this.end;
    this.end += length;
    if (this.end > this.#limit) throw malformed();
    return true;
  }

  /** Moves to the next field with the tag, and tells whether there is one. */
  find(tag: number): boolean {
    while (this.next()) {
      if (this.tag === tag) return true;
    }
    return false;
  }

  bytes(): Buffer {
    return this.#data.subarray(this.start, this.end);
  }

  text(): string {
    return this.#data.toString("utf8", this.start, this.end);
  }

  #contentLength(type: WireType): number {
    switch (type) {
      case WireType.LengthDelimited:
        return this.#varint();
      case WireType.Varint:
        this.number = this.#varint();
        return 0;
      case WireType.Bit64:
        return 8;
      case WireType.Bit32:
        return 4;
      default:
        throw malformed();
    }
  }

  #varint(): number {
    for (let value = 0, scale = 1; this.end < this.#limit; scale *= 128) {
      const byte = this.#data[this.end++]!;
      value += (byte & 127) * scale;
      if (byte < 128) return value;
    }
    throw malformed();
  }
}

function malformed(): Error {
  return new Error("a message from the sidecar is not valid protobuf");
}
