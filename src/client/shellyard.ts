import type { Readable } from "node:stream";
import type { Container } from "../protocol/containers.js";
import type { Warning } from "../protocol/warnings.js";
import { Box, type BoxDeps } from "./box.js";
import { BOX_OPTIONS, type BoxOptions, toBoxOptions, toCreateRequest } from "./box-options.js";
import { BUILD_OPTIONS, type BuildOptions, buildImage } from "./build.js";
import { type EmbeddedOptions, type EmbeddedServer, type ServerProcess, startEmbedded } from "./embedded/start.js";
import { ShellyardError } from "./error.js";
import { packBoxFiles } from "./files/pack-path.js";
import { parseHandle } from "./handle.js";
import { Forwarder } from "./ports/forward.js";
import { Snapshots } from "./snapshots.js";
import { type Abortable, Transport, toBaseUrl } from "./transport.js";
import { warnOfUnknownOptions } from "./unknown-options.js";
import type { WarningOptions } from "./warnings.js";
import { emitProcessWarning } from "./warnings.js";

export interface ConnectOptions extends WarningOptions {
  /** Such as http://127.0.0.1:8787/v1. */
  baseUrl: string;
  apiKey: string;
}

/** Makes throwaway containers, and removes those that are left when it is closed. */
export class Shellyard implements AsyncDisposable {
  /** The bundler would rename a class that refers to itself. */
  static readonly name = "Shellyard";
  readonly #transport: Transport;
  readonly #forwarder: Forwarder;
  readonly #embedded: EmbeddedServer | undefined;
  readonly #onWarning: (warning: Warning) => void;
  readonly #boxes = new Set<Box>();
  #closing: Promise<void> | undefined;

  /** With a private server in a child process, on the Docker engine that the Docker CLI would use. */
  static embedded(options: EmbeddedOptions = {}): Promise<Shellyard> {
    return Shellyard.embeddedIn(undefined, options);
  }

  /** @internal The command forks the process before it loads this code. */
  static async embeddedIn(forked: ServerProcess | undefined, options: EmbeddedOptions): Promise<Shellyard> {
    const server = await startEmbedded(options, forked);
    return new Shellyard(new Transport(server.baseUrl, server.apiKey), options, server);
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

  /** The box whose `handle` this is, as a test worker needs it. Closing it leaves the container running. */
  static async attach(handle: string, options: WarningOptions & Abortable = {}): Promise<Box> {
    const { id, ports, isService, ...server } = parseHandle(handle);
    const yard = Shellyard.connect({ ...server, onWarning: options.onWarning });
    const container = await yard.#retrieve(id, options);
    // Nobody can close this yard, so its thread ends with the box.
    const deps = { ...yard.#deps(false), forget: () => yard.#forwarder.close() };
    return new Box(deps, container, { ...toBoxOptions(container), ports, service: isService });
  }

  private constructor(
    transport: Transport,
    { onWarning = emitProcessWarning }: WarningOptions,
    embedded?: EmbeddedServer,
  ) {
    this.#onWarning = onWarning;
    this.#transport = transport;
    this.#forwarder = new Forwarder(transport);
    this.#embedded = embedded;
  }

  get snapshots(): Snapshots {
    return new Snapshots(this.#transport);
  }

  /** Resolves when the box can run commands and what it waits for holds. */
  async create(options: BoxOptions = {}): Promise<Box> {
    warnOfUnknownOptions("create", options, BOX_OPTIONS, this.#onWarning);
    const { service, files, ports, waitFor, signal } = options;
    const tar = files?.length ? await packBoxFiles(files, this.#onWarning) : undefined;
    const container = await this.#createContainer(options, service ? tar : undefined);
    const box = this.#addBox(container, options, true);
    try {
      for (const warning of container.warnings ?? []) this.#onWarning(warning);
      if (tar && !service) await box.putArchive(tar, "/", { signal });
      await box.waitFor({ port: service && waitFor?.exit === undefined ? ports : undefined, ...waitFor }, { signal });
      return box;
    } catch (error) {
      await box.close().catch(() => {});
      throw error;
    }
  }

  /** Builds an image from a Dockerfile on this machine's engine, and resolves with its id. */
  async build(options: BuildOptions): Promise<string> {
    warnOfUnknownOptions("build", options, BUILD_OPTIONS, this.#onWarning);
    if (this.#embedded) return buildImage(options, this.#embedded.builder);
    throw new ShellyardError(
      "A server builds no images for its callers. Build and push the image, and name it.",
      "invalid_option",
    );
  }

  /** A box for a container that exists already, such as an agent's. Closing it leaves the container running. */
  async get(id: string, options?: Abortable): Promise<Box> {
    const container = await this.#retrieve(id, options);
    return this.#addBox(container, toBoxOptions(container), false);
  }

  close(): Promise<void> {
    this.#closing ??= this.#shutDown();
    return this.#closing;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  /** A service's files travel as a snapshot, which is needed only until the service has started. */
  async #createContainer(options: BoxOptions, serviceFiles: Readable | undefined): Promise<Container> {
    if (serviceFiles) await this.#transport.requireSupport("a service's 'files'");
    const snapshot =
      serviceFiles && (await this.snapshots.import(serviceFiles, { name: "service files", signal: options.signal }));
    try {
      return await this.#transport.json("POST", "/containers", toCreateRequest(options, snapshot?.id), options);
    } finally {
      if (snapshot) await this.snapshots.delete(snapshot).catch(() => {});
    }
  }

  async #retrieve(id: string, options?: Abortable): Promise<Container> {
    const container = await this.#transport.json<Container>(
      "GET",
      `/containers/${encodeURIComponent(id)}`,
      undefined,
      options,
    );
    if (container.status === "expired")
      throw new ShellyardError(`The container '${id}' has expired. Create a new one.`, "container_expired");
    return container;
  }

  #deps(ownsContainer: boolean): BoxDeps {
    return {
      transport: this.#transport,
      forwarder: this.#forwarder,
      create: this.create.bind(this),
      forget: (gone: Box) => this.#boxes.delete(gone),
      onWarning: this.#onWarning,
      ownsContainer,
    };
  }

  #addBox(container: Container, options: BoxOptions, ownsContainer: boolean): Box {
    const box = new Box(this.#deps(ownsContainer), container, options);
    this.#boxes.add(box);
    return box;
  }

  async #shutDown(): Promise<void> {
    const removals = await Promise.allSettled([...this.#boxes].map((box) => box.close()));
    this.#transport.close();
    await this.#forwarder.close();
    if (this.#embedded) return this.#embedded.close();
    for (const removal of removals) if (removal.status === "rejected") throw removal.reason;
  }
}
