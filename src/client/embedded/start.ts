import { type ChildProcess, fork } from "node:child_process";
import { packagePath } from "../../util/package-path.js";
import type { Builder } from "../build.js";
import { relayedError, ShellyardError } from "../error.js";
import type { WarningOptions } from "../warnings.js";
import type { EmbeddedSettings, ServerMessage } from "./messages.js";

export interface EmbeddedOptions extends WarningOptions {
  /** A server's settings, such as `{ pool_size: 2 }`. */
  settings?: EmbeddedSettings | undefined;
  /** Told of image builds and pulls, which go to stderr if this is absent. */
  onProgress?: ((line: string) => void) | undefined;
}

export interface EmbeddedServer {
  baseUrl: string;
  apiKey: string;
  builder: Builder;
  close(): Promise<void>;
}

const toStderr = (line: string): void => console.error(`shellyard: ${line}`);

/** An embedded server's process, which loads its code and then waits for its settings. */
export interface ServerProcess {
  child: ChildProcess;
  ended: Promise<number | string | null>;
  /** Resolves if it could not be started, or once it has ended and all its messages have been read. */
  failure: Promise<Error>;
}

export function forkServer(): ServerProcess {
  const child = fork(packagePath("dist/cli/embedded-server.js"), {
    // In a session of its own it gets neither Ctrl-C nor Ctrl-Z.
    detached: true,
    stdio: ["ignore", "ignore", "inherit", "ipc"],
    // The caller's loaders and debugger are not meant for it.
    execArgv: [],
    env: { ...process.env, NODE_OPTIONS: "" },
  });
  return {
    child,
    ended: new Promise((resolve) => child.on("exit", (code, signal) => resolve(code ?? signal))),
    failure: new Promise((resolve) =>
      child.on("error", resolve).on("close", (code, signal) => resolve(serverEnded(code ?? signal))),
    ),
  };
}

/**
 * Starts a server that only this process knows of. It runs in a child process, where a test's fake clock, mocks and
 * blocked event loop do not reach. It keeps no process alive, and cleans up however this one ends.
 */
export async function startEmbedded(
  { settings = {}, onProgress = toStderr }: EmbeddedOptions,
  { child, ended, failure } = forkServer(),
): Promise<EmbeddedServer> {
  const address = await new Promise<{ baseUrl: string; apiKey: string }>((resolve, reject) => {
    child.on("message", (message: ServerMessage) => {
      if (message.type === "progress") onProgress(message.line);
      else if (message.type === "started") resolve(message);
      else reject(relayedError(message));
    });
    void failure.then(reject);
    if (child.connected) child.send(settings);
  });
  child.unref();
  child.channel?.unref();
  const network = settings.build_network ?? (process.env.SHELLYARD_BUILD_NETWORK || undefined);
  return { ...address, builder: { network, onProgress }, close: () => stop(child, ended) };
}

async function stop(child: ChildProcess, ended: Promise<number | string | null>): Promise<void> {
  child.ref();
  if (child.connected) child.disconnect();
  const status = await ended;
  if (status !== 0) throw serverEnded(status);
}

const serverEnded = (status: number | string | null): ShellyardError =>
  new ShellyardError(
    `The embedded server ended with ${status}. Its own message, if any, is on stderr.`,
    "internal_error",
  );
