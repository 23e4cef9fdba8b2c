import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { AUTO_SHELL, collect } from "../support/api.js";
import { upload } from "../support/files.js";
import { runRaw } from "../support/raw-api.js";
import { stall } from "../support/stalls.js";
import { cappedServer } from "./support.js";

const BRIEF = ["--client-timeout-ms", "1000", "--sweep-interval-ms", "200"];

test("a client that stops sending or reading is dropped on every kind of route, and its container then expires", async () => {
  const { client, create, run, baseUrl, printed } = await cappedServer(...BRIEF);
  const file = await upload(client, "big", Buffer.alloc(30e6));
  const large = { commands: ["yes | head -c 10000000"], max_output_length: 1e7 };
  const { id: responseId } = await client.responses.create({
    model: "literal",
    input: "true",
    tools: [AUTO_SHELL],
    instructions: "a".repeat(1e7),
  });
  // The container comes last, or it could expire during the slow steps above.
  const id = await create({ expires_after: { anchor: "last_active_at", minutes: 0.1 } });
  await run(id, "head -c 30M /dev/zero > big");
  const [inContainer] = await collect(client.containers.files.list(id));

  const stalls = [
    ["GET", `/files/${file.id}/content`],
    ["GET", `/containers/${id}/files/${inContainer.id}/content`],
    ["GET", `/containers/${id}/archive`],
    ["GET", `/responses/${responseId}?stream=true`],
    ["GET", `/responses/${responseId}`],
    ["POST", `/containers/${id}/exec`, { body: JSON.stringify({ ...large, stream: true }) }],
    ["POST", `/containers/${id}/files`, { length: 1000, type: "multipart/form-data; boundary=x" }],
    ["PUT", `/containers/${id}/archive`, { length: 1000, type: "application/x-tar" }],
    ["POST", "/responses", { body: "{", length: 1000 }],
  ];
  // A request's line can come after its answer, and the last one above must not count as a stall's.
  await expect.poll(() => printed.stderr).toContain(`"GET /v1/containers/${id}/files"`);
  const linesBefore = printed.stderr.split("\n").length - 1;
  for (const request of stalls) {
    const socket = await stall(baseUrl, ...request);
    onTestFinished(() => void socket.destroy());
  }
  // A request is logged when its connection is done with it.
  const ended = () =>
    printed.stderr
      .split("\n")
      .slice(linesBefore)
      .filter((line) => line.includes('"status":'));
  await expect.poll(ended).toHaveLength(stalls.length);
  await expect.poll(async () => (await client.containers.list({ name: "test" })).data[0].status).toBe("expired");
});

test("a client that waits for its answer, reads slowly, or leaves a command's stdin open, is not dropped", async () => {
  const server = await cappedServer(...BRIEF);
  const id = await server.create();
  expect((await server.run(id, "sleep 3; echo late")).stdout).toBe("late\n");
  expect(String((await runRaw(server, id, { command: "sleep 3; echo late" })).stdout)).toBe("late\n");

  const file = await upload(server.client, "big", Buffer.alloc(30e6));
  let bytes = 0;
  for await (const chunk of (await server.client.files.content(file.id)).body) {
    bytes += chunk.length;
    await sleep(chunk.length / 10_000);
  }
  expect(bytes).toBe(30e6);
});
