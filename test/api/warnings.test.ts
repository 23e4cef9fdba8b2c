import { once } from "node:events";
import { expect, test } from "vitest";
import { Shellyard } from "../../src/client/shellyard.js";
import { API_KEY, AUTO_SHELL, collect, eventsOf } from "../support/api.js";
import { folderWith } from "../support/folder.js";
import { shellyard } from "../support/run-program.js";
import { serverForFile } from "../support/server.js";

const logged = [];
const server = await serverForFile(
  { approval: "client", policy: { allow: ["ls"] }, max_command_size: "1k", log_level: "warn" },
  { logTo: { write: (line) => logged.push(JSON.parse(line)) } },
);
const { baseUrl, client, send } = server;

const env = { GIT_PAGER: "cat" };
const WARNINGS = [{ code: "allow_list_not_applied", message: expect.stringContaining("GIT_PAGER") }];
const HEADER = /^allow_list_not_applied: .*GIT_PAGER/;

test("a container's warning is in its object, the header and the log", async () => {
  const reply = await send("POST", "/containers", { name: "x", env });
  const { id, warnings } = await reply.json();
  expect(warnings).toEqual(WARNINGS);
  expect(reply.headers.get("x-shellyard-warning")).toMatch(HEADER);
  expect(logged).toContainEqual(expect.objectContaining({ code: "allow_list_not_applied", container: id }));
  expect((await client.containers.retrieve(id)).warnings).toEqual(WARNINGS);
});

test.for([{}, { stream: true }, { background: true }])(
  "a response has the warnings of the container that it made: %j",
  async (mode) => {
    const tools = [{ type: "shell", environment: { type: "container_auto", env } }];
    const reply = await send("POST", "/responses", { model: "literal", input: "ls", tools, ...mode });
    const response = mode.stream ? (await collect(eventsOf(reply))).at(-1).response : await reply.json();
    expect(reply.headers.get("x-shellyard-warning")).toMatch(HEADER);
    expect([response.warnings, (await client.responses.retrieve(response.id)).warnings]).toEqual([WARNINGS, WARNINGS]);
  },
);

test.for([
  ["/containers", { name: "x", memory: "4g" }, "memory_limit"],
  ["/responses", { model: "literal", input: "ls", tools: [AUTO_SHELL], max_tokens: 5 }, "max_output_tokens"],
])("%s warns of a mistaken field", async ([path, body, meant]) => {
  const reply = await send("POST", path, body);
  expect(reply.headers.get("x-shellyard-warning")).toContain(meant);
  expect((await reply.json()).warnings).toEqual([{ code: "unknown_field", message: expect.stringContaining(meant) }]);
});

test("with nothing to warn of, there is no field and no header", async () => {
  for (const [path, body] of [
    ["/containers", { name: "x", env: { A: "b" } }],
    ["/responses", { model: "literal", input: "ls", tools: [AUTO_SHELL] }],
  ]) {
    const reply = await send("POST", path, body);
    expect([reply.status, reply.headers.has("x-shellyard-warning"), "warnings" in (await reply.json())]).toEqual([
      200,
      false,
      false,
    ]);
  }
});

test("a service that is longer than a command may be still runs, with a warning", async () => {
  const { id, warnings } = await client.containers.create({
    name: "x",
    service: { command: ["echo", "x".repeat(2000)] },
  });
  expect(warnings).toMatchObject([{ code: "service_command_too_long" }]);
  await expect.poll(async () => (await client.get(`/containers/${id}/service`)).logs).toHaveLength(2001);
});

test("the library emits a process warning", async () => {
  const emitted = once(process, "warning");
  await Shellyard.connect({ baseUrl, apiKey: API_KEY }).create({ env });
  expect(await emitted).toMatchObject([{ name: "ShellyardWarning", code: "allow_list_not_applied" }]);
});

test("the command line prints it once", async () => {
  const args = ["run", "--url", baseUrl, "--api-key", API_KEY, "-e", "GIT_PAGER=cat", "--", "true"];
  expect(await shellyard(args, { cwd: folderWith() })).toMatchObject({
    code: 0,
    stderr: expect.stringMatching(/^shellyard: Warning: The variable GIT_PAGER .*\n$/),
  });
});
