import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { chatCompletion, chatStream, responsesStream, type Step } from "./scripted-steps.js";

export { chatChunk, DONE, type Step, shellStep } from "./scripted-steps.js";

type Json = ReturnType<typeof JSON.parse>;
type Responder = (body: Json) => Step | Promise<Step>;

export interface UpstreamRequest {
  path: string;
  query: Record<string, string>;
  headers: IncomingHttpHeaders;
  body: Json;
  /** Turns true when the caller hangs up before the reply is complete. */
  aborted: boolean;
}

const MODEL_ROUTE = /^(\/v1|\/openai\/.+)\/(chat\/completions|responses|embeddings)$/;
const OUT_OF_STEPS: Step = { error: { status: 400, body: { error: { message: "The script has no step left." } } } };

/** A model server on loopback that says what it is told to, over Chat Completions and Responses. */
export async function startScriptedUpstream(host = "127.0.0.1", port = 0) {
  /** Calls of a model. Requests for lists and properties are in `lookups`. */
  const requests: UpstreamRequest[] = [];
  const lookups: UpstreamRequest[] = [];
  /** The JSON that other paths answer with. */
  const pages: Record<string, unknown> = {
    "/v1/models": { object: "list", data: [{ id: "scripted", object: "model", created: 1, owned_by: "tests" }] },
  };
  let respond: Responder = () => OUT_OF_STEPS;

  const server = createServer(async (incoming, response) => {
    const { pathname: path, searchParams } = new URL(incoming.url ?? "", "http://localhost");
    try {
      const body = JSON.parse((await text(incoming)) || "null");
      const request = {
        path,
        query: Object.fromEntries(searchParams),
        headers: incoming.headers,
        body,
        aborted: false,
      };
      response.on("close", () => Object.assign(request, { aborted: !response.writableEnded }));
      if (!MODEL_ROUTE.test(path)) {
        lookups.push(request);
        return send(response, path in pages ? 200 : 404, pages[path] ?? "404 page not found");
      }
      requests.push(request);
      if (path.endsWith("/embeddings")) return send(response, 200, embeddings(body));
      await play(await respond(body), request, response);
    } catch (error) {
      if (!response.headersSent) send(response, 400, { error: { message: `The script failed: ${error}` } });
    }
  });
  await once(server.listen(port, host), "listening");

  const respondWith = (responder: Responder) => {
    requests.length = 0;
    lookups.length = 0;
    respond = responder;
  };
  return {
    url: `http://${host}:${(server.address() as AddressInfo).port}/v1`,
    requests,
    lookups,
    pages,
    respondWith,
    script: (...steps: Step[]) => respondWith(() => steps.shift() ?? OUT_OF_STEPS),
    async close() {
      const closed = new Promise((resolve) => server.close(resolve));
      server.closeAllConnections();
      await closed;
    },
  };
}

function send(response: ServerResponse, status: number, body: unknown, headers = {}) {
  const isText = typeof body === "string";
  response.writeHead(status, { "content-type": isText ? "text/plain" : "application/json", ...headers });
  response.end(isText ? body : JSON.stringify(body));
}

async function play(step: Step, { path, body }: UpstreamRequest, response: ServerResponse) {
  if (step.delayMs) await sleep(step.delayMs, undefined, { ref: false });
  if (step.error) return send(response, step.error.status, step.error.body, step.error.headers);
  if (step.endless) return sendEndlessly(step.endless, response);
  const isChat = path.endsWith("/chat/completions");
  if (isChat && !body.stream && !step.hang) return send(response, 200, chatCompletion(step, body.model));

  const nativeShell = Boolean(body.tools?.some((tool: Json) => tool.type === "shell"));
  const chunks = step.chunks ?? (isChat ? chatStream(step) : responsesStream(step, nativeShell));
  response.setHeader("content-type", "text/event-stream");
  for (const chunk of chunks) {
    await write(response, chunk);
    if (step.chunkGapMs) await sleep(step.chunkGapMs);
  }
  if (step.drop) response.socket?.end();
  else if (!step.hang) response.end();
}

const write = (response: ServerResponse, chunk: object | string) =>
  new Promise((resolve) =>
    response.write(typeof chunk === "string" ? chunk : `data: ${JSON.stringify(chunk)}\n\n`, resolve),
  );

async function sendEndlessly(
  { chunk, everyMs = 0, status = 200, type = "text/event-stream" },
  response: ServerResponse,
) {
  response.writeHead(status, { "content-type": type });
  const closed = once(response, "close");
  while (!response.destroyed) await Promise.race([closed, write(response, chunk).then(() => sleep(everyMs))]);
}

/** Each vector is its input's length and a 1. */
function embeddings({ input, model, encoding_format }: Json) {
  const data = [input].flat().map((item, index) => {
    const vector = [item.length, 1];
    const packed = Buffer.from(new Float32Array(vector).buffer).toString("base64");
    return { object: "embedding", index, embedding: encoding_format === "base64" ? packed : vector };
  });
  return { object: "list", model, data, usage: { prompt_tokens: 10, total_tokens: 10 } };
}
