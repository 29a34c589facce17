import { readFileSync } from "node:fs";
import { createSecureContext } from "node:tls";
import { type ChannelCredentials, credentials, status } from "@grpc/grpc-js";
import { SidecarError } from "../errors.js";
import type { ConnectionOptions } from "../options.js";

/** Where the sidecar is, and how to be let in. */
export class Endpoint {
  readonly address: string;
  readonly subscription: string;
  /** The address as gRPC writes it. */
  readonly target: string;
  readonly credentials: ChannelCredentials;
  readonly servername: string | undefined;
  readonly #tokenFile: string;
  #hadToken = false;

  constructor({ address, subscription, tokenFile, tls }: ConnectionOptions, env = process.env) {
    const variable = (name: string): string => env[name]?.trim() ?? "";
    this.address = address || variable("KAFKA_SIDECAR_ADDRESS") || "127.0.0.1:7070";
    this.subscription = subscription || variable("KAFKA_SIDECAR_SUBSCRIPTION");
    this.#tokenFile = tokenFile || variable("KAFKA_SIDECAR_TOKEN_FILE");
    this.target = targetOf(this.address);
    this.credentials = tls
      ? credentials.createFromSecureContext(createSecureContext(tls))
      : credentials.createInsecure();
    this.servername = tls?.servername;
  }

  /** Reads the file each time, since a token may be rotated. */
  token(): string | undefined {
    const path = this.#tokenFile;
    if (!path) return undefined;
    // A file that has had a token is probably being rewritten, so waiting can mend it.
    const code = this.#hadToken ? status.UNAVAILABLE : undefined;
    const token = readTokenFile(path, code)
      .trim()
      .split(/[\r\n]/)[0]
      ?.trim();
    if (!token) throw new SidecarError(`the token file ${path} holds no token`, { code });
    if (/[^ -~]/.test(token)) {
      throw new SidecarError(
        `the token in ${path} is not printable ASCII; save the file as UTF-8, with one token a line`,
        { code },
      );
    }
    this.#hadToken = true;
    return token;
  }
}

function readTokenFile(path: string, code: status | undefined): string {
  try {
    return readFileSync(path, "utf8");
  } catch (cause) {
    throw new SidecarError(`cannot read the token file: ${(cause as Error).message}`, { cause, code });
  }
}

function targetOf(address: string): string {
  if (/^unix:./.test(address)) return address;
  const [, host, port] = /^(\[[\w:.%]+\]|[\w.-]*):(\d{1,5})$/.exec(address) ?? [];
  // As in --grpc-listen, the host may be left out.
  if (Number(port) < 2 ** 16) return `dns:${host || "127.0.0.1"}:${port}`;
  throw new SidecarError(
    `the address ${JSON.stringify(address)} is not HOST:PORT or unix:PATH; ` +
      "set the address option or KAFKA_SIDECAR_ADDRESS to the sidecar's --grpc-listen",
  );
}
