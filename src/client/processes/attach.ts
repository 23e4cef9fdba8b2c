import type { Readable } from "node:stream";
import { WebSocket } from "ws";
import { ATTACH_PROTOCOL, Attachment } from "../../protocol/attachment.js";
import type { ContainerProcess } from "../../protocol/processes.js";
import { onAbort } from "../../util/signals.js";
import { relayedError } from "../error.js";
import { type OutputSink, writeTo } from "../exec.js";
import type { Abortable, Transport } from "../transport.js";
import { useTerminal } from "./local-terminal.js";

export interface AttachOptions extends Abortable {
  /** Its end closes the process's stdin. A terminal is put in raw mode, if the process has one too. */
  stdin?: Readable | undefined;
  /** If it is a terminal, the process's terminal follows its size. */
  stdout?: OutputSink | undefined;
  stderr?: OutputSink | undefined;
  /** The byte offset to begin at. */
  after?: number | undefined;
  /** Called with the number of bytes that the process's buffer no longer had. */
  onDropped?: ((bytes: number) => void) | undefined;
  /** Called when the connection is lost, which is then tried again for a minute. */
  onDisconnected?: (() => void) | undefined;
}

const RECONNECT_FOR_MS = 60_000;
/** The server pings every few seconds. */
const SILENCE_MS = 30_000;

export async function attach(
  transport: Transport,
  path: string,
  hasTerminal: boolean,
  options: AttachOptions,
): Promise<ContainerProcess> {
  const { stdin, signal, after, onDropped = () => {} } = options;
  signal?.throwIfAborted();
  let failure: unknown;

  const attachment = new Attachment(
    {
      open: (query) => openSocket(transport, `${path}/attach?${query}`),
      onOutput: async (stream, bytes) => writeTo(options[stream] ?? (() => {}), Buffer.from(bytes)),
      onDropped,
      onConnection: (isUp) => isUp || options.onDisconnected?.(),
      retrieve: () => transport.json("GET", path, undefined, options),
      toError: (body) => relayedError(body),
    },
    { after, retryForMs: RECONNECT_FOR_MS },
  );
  const stop = (reason: unknown) => {
    failure = reason;
    attachment.detach();
  };
  const cleanUps = [
    transport.onClose(() => stop(transport.explain("closed"))),
    signal && onAbort(signal, () => stop(signal.reason)),
    hasTerminal && useTerminal(stdin, options.stdout, (size) => attachment.resize(size)),
    stdin && feed(stdin, attachment, stop),
  ];
  try {
    return (await attachment.ended) ?? (await Promise.reject(failure));
  } finally {
    for (const cleanUp of cleanUps) if (cleanUp) cleanUp();
  }
}

function openSocket({ baseUrl, apiKey }: Transport, path: string): WebSocket {
  const socket = new WebSocket(baseUrl + path, ATTACH_PROTOCOL, { headers: { authorization: `Bearer ${apiKey}` } });
  const silence = setTimeout(() => socket.terminate(), SILENCE_MS).unref();
  const onSign = () => silence.refresh();
  return socket
    .on("ping", onSign)
    .on("message", onSign)
    .on("close", () => clearTimeout(silence));
}

/** Reads at the process's pace. The returned function lets go of the stream, and leaves the rest of it unread. */
function feed(stdin: Readable, attachment: Attachment, onError: (error: unknown) => void): () => void {
  let isFeeding = true;
  const onData = (chunk: Buffer | string) => {
    const written = attachment.write(Buffer.from(chunk));
    // Keys must not wait for each other's round trips.
    if (!attachment.isBackedUp) return;
    stdin.pause();
    written.then(() => isFeeding && stdin.resume());
  };
  const onEnd = () => attachment.closeInput();
  if (stdin.readableEnded) onEnd();
  stdin.on("data", onData).on("end", onEnd).on("error", onError).resume();
  return () => {
    isFeeding = false;
    stdin.off("data", onData).off("end", onEnd).off("error", onError).pause();
  };
}
