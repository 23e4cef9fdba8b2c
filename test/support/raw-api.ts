import { once } from "node:events";
import { request } from "node:http";
import { json } from "node:stream/consumers";
import { encodeFrame, FRAMES_TYPE, FrameDecoder } from "../../src/channel/frames.js";
import { API_KEY } from "./api.js";

/** Begins a raw exec, and leaves its stdin open. */
export function startRaw({ baseUrl, key = API_KEY }, id, opening) {
  const headers = { authorization: `Bearer ${key}`, "content-type": FRAMES_TYPE };
  const call = request(`${baseUrl}/containers/${id}/exec`, { method: "POST", headers, agent: false }).on(
    "error",
    () => {},
  );
  call.write(encodeFrame(3, JSON.stringify(opening)));
  return { call, answer: once(call, "response").then(([response]) => response) };
}

export async function readFrames(response, afterChunk = async () => {}) {
  if (response.statusCode !== 200) return { status: response.statusCode, ...(await json(response)) };
  const frames = new FrameDecoder();
  const pieces = { 1: [], 2: [], 3: [] };
  for await (const chunk of response) {
    for (const [kind, piece] of frames.decode(chunk)) pieces[kind].push(piece);
    await afterChunk();
  }
  return {
    stdout: Buffer.concat(pieces[1]),
    stderr: Buffer.concat(pieces[2]),
    ...JSON.parse(Buffer.concat(pieces[3])),
  };
}

export async function runRaw(server, id, opening, stdin = "") {
  const { call, answer } = startRaw(server, id, opening);
  call.end(encodeFrame(0, stdin));
  return readFrames(await answer);
}

/** Resolves with the socket, or with the refusal. */
export function openPort({ baseUrl, key = API_KEY }, id, port, headers = {}) {
  return new Promise((resolve, reject) =>
    request(`${baseUrl}/containers/${id}/ports/${port}`, {
      headers: { authorization: `Bearer ${key}`, connection: "Upgrade", upgrade: "tcp", ...headers },
    })
      .on("upgrade", (_, socket, head) => {
        socket.unshift(head);
        resolve(socket);
      })
      .on("response", async (response) => resolve({ status: response.statusCode, ...(await json(response)) }))
      .on("error", reject)
      .end(),
  );
}
