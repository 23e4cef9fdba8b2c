import type { Container } from "../protocol/containers.js";
import type { Warning } from "../protocol/warnings.js";
import { Box } from "./box.js";
import { type BoxOptions, toBoxOptions, toCreateRequest } from "./box-options.js";
import { type EmbeddedOptions, startEmbedded } from "./embedded/start.js";
import { ShellyardError } from "./error.js";
import { Forwarder } from "./ports/forward.js";
import { Snapshots } from "./snapshots.js";
import { type Abortable, Transport, toBaseUrl } from "./transport.js";
import type { WarningOptions } from "./warnings.js";
import { emitProcessWarning } from "./warnings.js";

export interface ConnectOptions extends WarningOptions {
  /** Such as http://127.0.0.1:8787/v1. */
  baseUrl: string;
  apiKey: string;
}

/** Makes throwaway containers, and removes those that are left when it is closed. */
export class Shellyard implements AsyncDisposable {
  readonly #transport: Transport;
  readonly #forwarder: Forwarder;
  readonly #stopServer: (() => Promise<void>) | undefined;
  readonly #onWarning: (warning: Warning) => void;
  readonly #boxes = new Set<Box>();
  #closing: Promise<void> | undefined;

  /** With a private server in a child process, on the Docker engine that the Docker CLI would use. */
  static async embedded(options: EmbeddedOptions = {}): Promise<Shellyard> {
    const { baseUrl, apiKey, close } = await startEmbedded(options);
    return new Shellyard(new Transport(baseUrl, apiKey), options, close);
  }

  /** With a running server, inside what its operator allows. Nothing is sent before the first call. */
  static connect(options: ConnectOptions): Shellyard {
    const { apiKey } = options;
    const baseUrl = toBaseUrl(options.baseUrl);
    if (!baseUrl)
      throw new ShellyardError("baseUrl: expected a URL such as http://127.0.0.1:8787/v1.", "invalid_option");
    if (!apiKey?.trim()) throw new ShellyardError("apiKey is empty. Give one of the server's keys.", "invalid_option");
    return new Shellyard(new Transport(baseUrl, apiKey.trim()), options);
  }

  private constructor(
    transport: Transport,
    { onWarning = emitProcessWarning }: WarningOptions,
    stopServer?: () => Promise<void>,
  ) {
    this.#onWarning = onWarning;
    this.#transport = transport;
    this.#forwarder = new Forwarder(transport);
    this.#stopServer = stopServer;
  }

  get snapshots(): Snapshots {
    return new Snapshots(this.#transport);
  }

  /** Resolves when the box can run commands and what it waits for holds. */
  async create(options: BoxOptions = {}): Promise<Box> {
    const container = await this.#transport.json<Container>("POST", "/containers", toCreateRequest(options), options);
    const box = this.#addBox(container, options, true);
    try {
      for (const warning of container.warnings ?? []) this.#onWarning(warning);
      await box.waitFor({ port: options.service ? options.ports : undefined, ...options.waitFor }, options);
      return box;
    } catch (error) {
      await box.close().catch(() => {});
      throw error;
    }
  }

  /** A box for a container that exists already, such as an agent's. Closing it leaves the container running. */
  async get(id: string, options?: Abortable): Promise<Box> {
    const container = await this.#transport.json<Container>(
      "GET",
      `/containers/${encodeURIComponent(id)}`,
      undefined,
      options,
    );
    if (container.status === "expired")
      throw new ShellyardError(`The container '${id}' has expired. Create a new one.`, "container_expired");
    return this.#addBox(container, toBoxOptions(container), false);
  }

  close(): Promise<void> {
    this.#closing ??= this.#shutDown();
    return this.#closing;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #addBox(container: Container, options: BoxOptions, ownsContainer: boolean): Box {
    const home = {
      transport: this.#transport,
      forwarder: this.#forwarder,
      create: this.create.bind(this),
      forget: (gone: Box) => this.#boxes.delete(gone),
      onWarning: this.#onWarning,
      ownsContainer,
    };
    const box = new Box(home, container, options);
    this.#boxes.add(box);
    return box;
  }

  async #shutDown(): Promise<void> {
    const removals = await Promise.allSettled([...this.#boxes].map((box) => box.close()));
    this.#transport.close();
    await this.#forwarder.close();
    if (this.#stopServer) return this.#stopServer();
    for (const removal of removals) if (removal.status === "rejected") throw removal.reason;
  }
}
