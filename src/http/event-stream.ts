import type { ServerResponse } from "node:http";
import type { EventSink } from "../protocol/responses/stream-events.js";
import { waitForDrain } from "../util/streams.js";
import { keepAlive } from "./keep-alive.js";

/** Server-sent events. Nothing is sent until the first event, so an error before it is still an HTTP error. */
export class EventStream<Event extends { type: string }> implements EventSink<Event> {
  constructor(private readonly response: ServerResponse) {}

  get isOpen(): boolean {
    return this.response.headersSent;
  }

  open(): void {
    if (this.isOpen) return;
    const { response } = this;
    response.writeHead(200, {
      "content-type": "text/event-stream; charset=utf-8",
      "cache-control": "no-store",
      "x-accel-buffering": "no",
    });
    response.flushHeaders();
    keepAlive(response, ": keep-alive\n\n");
  }

  send(event: Event): void {
    this.open();
    // The events that close an item each repeat its text. As bytes, they wait for the client outside the heap.
    this.response.write(Buffer.from(`event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`));
  }

  drained(): Promise<void> {
    return waitForDrain(this.response);
  }

  end(): undefined {
    this.open();
    this.response.end();
  }
}
