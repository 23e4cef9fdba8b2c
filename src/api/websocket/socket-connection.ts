import type { WebSocket } from "ws";
import * as z from "zod";
import type { Caller } from "../../access/caller.js";
import type { MemoryBudget, Reservation } from "../../access/memory-budget.js";
import { parseJson } from "../../http/json-body.js";
import type { ReportError } from "../../http/report-error.js";
import { PeerDeclinedError, type Peers } from "../../peers/peers.js";
import type { Peer } from "../../peers/servers.js";
import { formatSize } from "../../protocol/common.js";
import { ApiError, errors } from "../../protocol/errors.js";
import { newId } from "../../protocol/ids.js";
import { findMistakenFields } from "../../protocol/mistaken-fields.js";
import { parse } from "../../protocol/parse.js";
import { createResponseRequest } from "../../protocol/responses/responses.js";
import type { EventSink } from "../../protocol/responses/stream-events.js";
import type { LogWarning, Warning } from "../../protocol/warnings.js";
import type { Responses } from "../../responses/responses.js";
import type { DiskReserve } from "../../store/data-dir/disk-reserve.js";
import { Mutex } from "../../util/mutex.js";
import type { RememberedResponses } from "./remembered-responses.js";
import type { SocketRelay } from "./socket-relay.js";

const MAX_LANES = 32;
const MAX_WAITING = 256;
const PING_EVERY_MS = 30_000;
const SEND_BUFFER_BYTES = 1 << 20;

const envelope = z.object({ stream_id: z.unknown().optional() });

const createMessage = z.discriminatedUnion("type", [
  createResponseRequest.extend({
    type: z.literal("response.create"),
    generate: z.boolean().nullish(),
    background: z.literal(false, "a WebSocket has no background mode").nullish(),
  }),
]);

/** Requests with one `stream_id` run in order. The last response is kept, so it can be continued with `store: false`. */
interface Lane {
  id: string | undefined;
  mutex: Mutex;
  relay?: SocketRelay;
}

interface Client {
  /** What the header of its upgrade request says. */
  session: { sessionKey?: string | undefined; warnings: Warning[] };
  /** Asked for each request, so that revocation and rate limits hold on an open connection. */
  identify(): Promise<Caller>;
  openRelay(peer: Peer): Promise<SocketRelay>;
}

export interface ConnectionDeps {
  responses: Responses;
  peers: Peers;
  memory: MemoryBudget;
  remembered: RememberedResponses;
  disk: DiskReserve | undefined;
  clientTimeoutMs: number;
  logWarning: LogWarning;
  report: ReportError;
}

/** One client's WebSocket: `response.create` messages in, stream events out. */
export class SocketConnection {
  private readonly lanes = new Map<string | undefined, Lane>();
  private readonly running = new Set<AbortController>();
  private waiting = 0;
  private lastSend = Promise.resolve();

  constructor(
    private readonly socket: WebSocket,
    private readonly client: Client,
    private readonly deps: ConnectionDeps,
  ) {
    const ping = setInterval(() => socket.ping(), PING_EVERY_MS);
    socket.on("error", () => {});
    socket.on("message", (data: Buffer) => this.receive(data));
    socket.on("close", () => {
      clearInterval(ping);
      for (const controller of this.running) controller.abort(errors.cancelled());
      for (const lane of this.lanes.values()) {
        lane.relay?.close();
        deps.remembered.forget(lane);
      }
    });
  }

  private receive(data: Buffer): void {
    let lane: Lane | undefined;
    const memory = this.deps.memory.reserve();
    try {
      const message = parseJson(data);
      const chosen = this.laneFor(parse(envelope, message).stream_id ?? undefined);
      lane = chosen;
      const request = parse(createMessage, message);
      if (this.waiting >= MAX_WAITING) throw streamLimit(`${MAX_WAITING} unfinished requests`);
      // The message is in memory already, so it cannot wait for room.
      if (!memory.tryAdd(data.length)) throw errors.outOfRequestMemory(formatSize(this.deps.memory.capacity));
      const warnings = findMistakenFields(createMessage, message);
      for (const each of warnings) this.deps.logWarning(each);
      this.waiting++;
      void chosen.mutex.run(() => this.respond(chosen, request, { message, memory, warnings }));
    } catch (error) {
      this.sendError(lane, error);
      // A client that sends without reading must not fill the server with its errors.
      if (this.socket.isPaused) return;
      this.socket.pause();
      void this.drained().then(() => this.socket.resume());
    }
  }

  private laneFor(id: unknown): Lane {
    if (id !== undefined && (typeof id !== "string" || !/^[\w.-]{1,256}$/.test(id))) {
      throw new ApiError(
        400,
        "invalid_stream_id",
        "'stream_id' must be 1 to 256 letters, digits, '_', '.' or '-'.",
        "stream_id",
      );
    }
    if (!this.lanes.has(id) && this.lanes.size >= MAX_LANES) throw streamLimit(`${MAX_LANES} stream ids`);
    const lane = this.lanes.get(id) ?? { id, mutex: new Mutex() };
    this.lanes.set(id, lane);
    return lane;
  }

  private async respond(
    lane: Lane,
    request: z.infer<typeof createMessage>,
    { message, memory, warnings }: { message: unknown; memory: Reservation; warnings: Warning[] },
  ): Promise<void> {
    const controller = new AbortController();
    this.running.add(controller);
    const { remembered } = this.deps;
    const previous = [...this.lanes.values()]
      .map((each) => remembered.get(each))
      .find((last) => last && last.id === request.previous_response_id);
    const sink: EventSink<object> = { send: (event) => this.send(lane, event), drained: () => this.drained() };
    try {
      if (this.socket.readyState !== this.socket.OPEN) return;
      const { signal } = controller;
      const caller = await this.client.identify();
      const here = async () => {
        this.deps.disk?.assertWhole();
        const origin = previous && { remembered: previous.past };
        const keepsWholePast = request.store === false || previous !== undefined;
        const options = {
          id: newId("response"),
          sink,
          memory,
          warnings: [...warnings, ...this.client.session.warnings],
          sessionKey: this.client.session.sessionKey,
          origin,
          keepsWholePast,
          generate: request.generate ?? true,
        };
        const { response, past, error } = await this.deps.responses.create(caller, request, options, signal);
        if (!past || error || response.store || signal.aborted) remembered.forget(lane);
        else remembered.set(lane, { id: response.id, past, bytes: memory.bytes });
      };
      const there = async (peer: Peer) => {
        if (lane.relay?.peer.id !== peer.id || !lane.relay.isOpen) {
          lane.relay?.close();
          lane.relay = await this.client.openRelay(peer);
        }
        // The peer gets the message as it came, so that it finds the same warnings.
        await lane.relay.respond(message, sink, signal);
      };
      // With `store: false`, only the server that ran a response can continue it.
      const { relay } = lane;
      const continuesThere =
        relay?.isOpen && request.previous_response_id && request.previous_response_id === relay.lastUnstoredId;
      const forgotten = (error: unknown) =>
        Promise.reject(
          error instanceof PeerDeclinedError
            ? errors.previousResponseNotFound(String(request.previous_response_id))
            : error,
        );
      if (continuesThere) await there(relay.peer).catch(forgotten);
      else await this.deps.peers.runAtOwner(here, there, signal);
    } catch (error) {
      if (remembered.get(lane) === previous) remembered.forget(lane);
      this.sendError(lane, error);
    } finally {
      this.running.delete(controller);
      await this.drained();
      this.waiting--;
      memory.release();
    }
  }

  private send(lane: Lane | undefined, event: object): void {
    this.lastSend = new Promise((resolve) =>
      this.socket.send(JSON.stringify({ ...event, stream_id: lane?.id }), () => resolve()),
    );
  }

  private sendError(lane: Lane | undefined, thrown: unknown): void {
    const { status, body } = this.deps.report(thrown);
    this.send(lane, { type: "error", status, error: body });
  }

  private async drained(): Promise<void> {
    if (this.socket.bufferedAmount < SEND_BUFFER_BYTES) return;
    const stalled = setTimeout(() => this.socket.terminate(), this.deps.clientTimeoutMs);
    await this.lastSend;
    clearTimeout(stalled);
  }
}

const streamLimit = (limit: string) =>
  new ApiError(
    400,
    "websocket_stream_limit_reached",
    `A connection is limited to ${limit}. Open another.`,
    "stream_id",
  );
