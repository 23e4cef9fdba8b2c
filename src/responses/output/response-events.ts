import type { ErrorBody } from "../../protocol/error-body.js";
import type { ResponseObject } from "../../protocol/responses/responses.js";
import type { ResponseEvent, StreamEvent } from "../../protocol/responses/stream-events.js";
import { replay } from "./item-events.js";

export function* beginning(response: ResponseObject): Generator<ResponseEvent> {
  const empty = { ...response, output: [], usage: null, error: null, incomplete_details: null, completed_at: null };
  const started: ResponseObject = { ...empty, status: "in_progress" };
  const queued: ResponseObject = { ...empty, status: "queued" };
  yield { type: "response.created", response: response.background ? queued : started };
  if (response.background) yield { type: "response.queued", response: queued };
  yield { type: "response.in_progress", response: started };
}

/** There is no event for a cancelled response, so its stream ends as an incomplete one's does. */
export function* ending(response: ResponseObject, error?: ErrorBody): Generator<ResponseEvent> {
  if (response.error) {
    yield { type: "error", error: error ?? { ...response.error, type: "server_error", param: null } };
    yield { type: "response.failed", response };
  } else yield { type: response.status === "completed" ? "response.completed" : "response.incomplete", response };
}

export const numbered = (events: Iterable<ResponseEvent>, first = 0): StreamEvent[] =>
  [...events].map((event, index) => ({ ...event, sequence_number: first + index }));

/** The stream of a response that has ended, made again from its items. */
export const replayResponse = (response: ResponseObject): StreamEvent[] =>
  numbered([
    ...beginning(response),
    ...response.output.flatMap((item, index) => [...replay(item, index)]),
    ...ending(response),
  ]);
