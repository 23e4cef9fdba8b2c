import type { Attempt, Idempotency } from "../access/idempotency.js";
import { EventStream } from "../http/event-stream.js";
import { keepAlive } from "../http/keep-alive.js";
import { type Context, forbidRetry, keyed } from "../http/route.js";
import { readSessionHeader, setRunHeaders } from "../http/run-headers.js";
import { setWarningHeader } from "../http/warning-header.js";
import { ApiError, errors } from "../protocol/errors.js";
import { newId } from "../protocol/ids.js";
import type { CreateResponseRequest, ResponseObject } from "../protocol/responses/responses.js";
import type { EventSink, StreamEvent } from "../protocol/responses/stream-events.js";
import type { BeforeCall, CutRequests } from "../responses/cut-requests.js";
import type { Responses } from "../responses/responses.js";
import { adaptForOlderSdks, type WireEvent } from "./older-sdks.js";

export interface CreateResponseDeps {
  responses: Responses;
  idempotency: Idempotency;
  cutRequests: CutRequests;
}

type CreateContext = Context<unknown, CreateResponseRequest>;

/** Answers `POST /responses`. Resolves with nothing if it has streamed the answer. */
export async function createResponse(deps: CreateResponseDeps, context: CreateContext) {
  const { tenant, body, signal, memory } = context;
  const wire = new EventStream<WireEvent>(context.response);
  const sink = body.stream ? adaptForOlderSdks(context.request.headers, wire) : undefined;
  try {
    const response = await createOnce(deps, context, sink);
    if (!sink) return response;
    if (response.background) await deps.responses.stream(tenant, response.id, -1, { sink, signal, memory });
    return undefined;
  } catch (error) {
    if (error instanceof ApiError && error.ids) {
      setRunHeaders(context.response, error.ids);
      forbidRetry(context.response);
    }
    throw error;
  } finally {
    if (sink && wire.isOpen) wire.end();
  }
}

/** Keeps a request that is sent again from running again: by its `Idempotency-Key`, or else by the SDKs' count of retries. */
function createOnce(
  { responses, idempotency, cutRequests }: CreateResponseDeps,
  context: CreateContext,
  sink: EventSink<StreamEvent> | undefined,
): Promise<ResponseObject> {
  const { tenant, body, memory, request, response } = context;
  const { sessionKey } = readSessionHeader(request.headers);
  const keyedRequest = { ...keyed(context), ...(sessionKey && { content: [request.path, body, sessionKey] }) };
  const retries = request.get("x-stainless-retry-count");
  const timeoutMs =
    1000 * Number(request.get("x-stainless-timeout") ?? request.get("x-stainless-read-timeout")) || undefined;
  // A stream or a background response has begun its answer before any command runs, and so is never retried.
  const mayBeRetried = retries !== undefined && !keyedRequest.key && !sink && !body.background;

  return idempotency.attempt<ResponseObject, ResponseObject>(keyedRequest, newId("response"), (attempt) => {
    if (attempt.isRepeat) {
      forbidRetry(response);
      return responses.repeat(tenant, attempt, body.include ?? [], {
        sink,
        memory,
        onFound: (ids) => setRunHeaders(response, ids),
      });
    }
    const run = (beforeCall?: BeforeCall) => create(responses, context, attempt, { sink, beforeCall });
    return mayBeRetried ? cutRequests.guard({ ...keyedRequest, isRetry: Number(retries) > 0, timeoutMs }, run) : run();
  });
}

async function create(
  responses: Responses,
  context: CreateContext,
  attempt: Attempt<ResponseObject>,
  { sink, beforeCall }: { sink: EventSink<StreamEvent> | undefined; beforeCall: BeforeCall | undefined },
) {
  const { response: answer } = context;
  const { sessionKey, warnings } = readSessionHeader(context.request.headers);
  let isPadded = false;
  const { response, error } = await responses.create(
    context.caller,
    context.body,
    {
      id: attempt.id,
      memory: context.memory,
      warnings: [...context.warnings, ...warnings],
      sessionKey,
      sink,
      beforeCall,
      onEffect() {
        attempt.markEffects();
        forbidRetry(answer);
      },
      onWait() {
        // JSON may begin with white space.
        if (!sink && !isPadded && !answer.headersSent) keepAlive(answer.type("json"), " ");
        isPadded = true;
      },
      onWarnings: (found) => setWarningHeader(answer, found),
      onIds: (ids) => setRunHeaders(answer, ids),
    },
    context.signal,
  );
  // Once a keep-alive has sent the status, only the response itself can tell of a failure.
  if (error && (sink || !answer.headersSent)) throw error;
  if (response.status === "cancelled") throw errors.cancelled();
  if (!response.store && !response.background) await attempt.save(response);
  return response;
}
