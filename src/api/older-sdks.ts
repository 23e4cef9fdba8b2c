import type { IncomingHttpHeaders } from "node:http";
import type { EventSink, StreamEvent } from "../protocol/responses/stream-events.js";

type Wrapped = { type: "keepalive"; sequence_number: number; event: StreamEvent };

export type WireEvent = StreamEvent | Wrapped;

/** In openai-node 6.45 to 7.4, `responses.stream()` throws at an event that it does not know, as the shell's are. */
const THROWS_AT_SHELL_EVENTS = /^\w*OpenAI\/JS (6\.(4[5-9]|[5-9]\d)|7\.[0-4])\./;

/**
 * For those versions, wraps shell events in `keepalive` events, which they pass on untouched. The server cannot tell
 * `responses.stream()` from a raw stream, so a header lets a caller ask for unwrapped events.
 */
export function adaptForOlderSdks(headers: IncomingHttpHeaders, sink: EventSink<WireEvent>): EventSink<StreamEvent> {
  if (headers["x-shellyard-shell-events"] === "raw" || !THROWS_AT_SHELL_EVENTS.test(headers["user-agent"] ?? ""))
    return sink;
  return {
    open: () => sink.open?.(),
    drained: () => sink.drained(),
    send: (event) =>
      sink.send(
        event.type.startsWith("response.shell_call")
          ? { type: "keepalive", sequence_number: event.sequence_number, event }
          : event,
      ),
  };
}
