import { toFile } from "openai";
import { describe, expect, test } from "vitest";
import { AUTO_SHELL, containerOf, stdoutOf } from "../support/api.js";
import { withNewKey } from "../support/keys.js";
import { makePreview } from "../support/previews.js";
import { startProcess } from "../support/processes.js";
import { openPort, runRaw } from "../support/raw-api.js";
import { shellStep } from "../support/scripted-upstream.js";
import { serverForFile } from "../support/server.js";

const server = await serverForFile();
const { upstream } = server;
const ours = await withNewKey(server, { name: "ours", tenant: "a", role: "approver" });
const asking = await withNewKey(server, { name: "asking", tenant: "a", settings: { approval: "client" } });
const theirs = await withNewKey(server, { name: "theirs", tenant: "b", role: "approver" });

const user = { role: "user", content: "hi" };
const skillFile = () => toFile(Buffer.from("---\nname: demo\ndescription: A demo\n---\n"), "SKILL.md");
const request = { model: "m", input: "go", tools: [AUTO_SHELL] };

upstream.script(shellStep("echo private > f"), { text: "done" }, { text: "summary" }, shellStep("cat f"));
const response = await ours.client.responses.create(request);
const compacted = await ours.client.responses.compact({ model: "m", previous_response_id: response.id });
const [approval] = (await asking.client.responses.create({ ...request, previous_response_id: response.id })).output;
const conversation = await ours.client.conversations.create({ items: [user] });
const file = await ours.client.files.create({
  file: await toFile(Buffer.from("private"), "a.txt"),
  purpose: "user_data",
});
const skill = await ours.client.skills.create({ files: [await skillFile()] });

const box = await ours.create({ service: { command: ["sleep", "600"] } });
const snapshot = await ours.client.post(`/containers/${containerOf(response)}/snapshots`);

const pty = { cols: 80, rows: 24 };
const ids = {
  snapshot_id: snapshot.id,
  port: "80",
  process_id: (await startProcess(ours, containerOf(response), { command: "cat", pty })).id,
  preview_id: (await makePreview(ours, containerOf(response), 80)).id,
  call_id: "call_1",
  container_id: containerOf(response),
  response_id: response.id,
  approval_id: approval.id,
  conversation_id: conversation.id,
  item_id: (await ours.client.conversations.items.list(conversation.id)).data[0].id,
  file_id: file.id,
  skill_id: skill.id,
  version: "1",
};
const containerFileId = (await ours.client.containers.files.list(ids.container_id)).data[0].id;

const form = async (field) => {
  const body = new FormData();
  body.append(field, await skillFile());
  return body;
};

/** Names another tenant's object in its path. The value is a valid body, where it needs one. */
const BY_PATH = {
  "GET /containers/{container_id}": undefined,
  "POST /containers/{container_id}": { network_policy: { type: "disabled" } },
  "DELETE /containers/{container_id}": undefined,
  "GET /containers/{container_id}/environment": undefined,
  "POST /containers/{container_id}/exec": { commands: ["rm f"] },
  "PUT /containers/{container_id}/archive": undefined,
  "GET /containers/{container_id}/archive": undefined,
  "GET /containers/{container_id}/ports/{port}": undefined,
  "GET /containers/{container_id}/service": undefined,
  "GET /containers/{container_id}/service/logs": undefined,
  "GET /containers/{container_id}/image": undefined,
  "GET /containers/{container_id}/refusals": undefined,
  "GET /containers/{container_id}/usage": undefined,
  "GET /containers/{container_id}/transcript": undefined,
  "POST /containers/{container_id}/park": {},
  "POST /containers/{container_id}/snapshots": {},
  "GET /containers/{container_id}/folder": undefined,
  "POST /containers/{container_id}/calls/{call_id}/stop": {},
  "POST /containers/{container_id}/previews": { port: 80 },
  "GET /containers/{container_id}/previews": undefined,
  "DELETE /containers/{container_id}/previews/{preview_id}": undefined,
  "POST /containers/{container_id}/processes": { command: "rm f" },
  "GET /containers/{container_id}/processes": undefined,
  "GET /containers/{container_id}/processes/{process_id}": undefined,
  "DELETE /containers/{container_id}/processes/{process_id}": undefined,
  "GET /containers/{container_id}/processes/{process_id}/output": undefined,
  "GET /containers/{container_id}/processes/{process_id}/attach": undefined,
  "POST /containers/{container_id}/processes/{process_id}/input": { text: "a" },
  "POST /containers/{container_id}/processes/{process_id}/signal": { signal: "SIGKILL" },
  "POST /containers/{container_id}/processes/{process_id}/resize": pty,
  "GET /snapshots/{snapshot_id}": undefined,
  "GET /snapshots/{snapshot_id}/content": undefined,
  "DELETE /snapshots/{snapshot_id}": undefined,
  "GET /containers/{container_id}/files": undefined,
  "POST /containers/{container_id}/files": await form("file"),
  "GET /containers/{container_id}/files/{file_id}": undefined,
  "GET /containers/{container_id}/files/{file_id}/content": undefined,
  "DELETE /containers/{container_id}/files/{file_id}": undefined,
  "GET /responses/{response_id}": undefined,
  "DELETE /responses/{response_id}": undefined,
  "POST /responses/{response_id}/cancel": {},
  "GET /responses/{response_id}/input_items": undefined,
  "GET /conversations/{conversation_id}": undefined,
  "POST /conversations/{conversation_id}": { metadata: {} },
  "DELETE /conversations/{conversation_id}": undefined,
  "GET /conversations/{conversation_id}/items": undefined,
  "POST /conversations/{conversation_id}/items": { items: [user] },
  "GET /conversations/{conversation_id}/items/{item_id}": undefined,
  "DELETE /conversations/{conversation_id}/items/{item_id}": undefined,
  "GET /approvals/{approval_id}": undefined,
  "POST /approvals/{approval_id}": { approve: true },
  "GET /files/{file_id}": undefined,
  "GET /files/{file_id}/content": undefined,
  "DELETE /files/{file_id}": undefined,
  "GET /skills/{skill_id}": undefined,
  "POST /skills/{skill_id}": { default_version: "1" },
  "DELETE /skills/{skill_id}": undefined,
  "GET /skills/{skill_id}/content": undefined,
  "GET /skills/{skill_id}/versions": undefined,
  "POST /skills/{skill_id}/versions": await form("files[]"),
  "GET /skills/{skill_id}/versions/{version}": undefined,
  "GET /skills/{skill_id}/versions/{version}/content": undefined,
  "DELETE /skills/{skill_id}/versions/{version}": undefined,
};

const inContainer = (environment) => ({ ...request, tools: [{ type: "shell", environment }] });
const inHistory = [
  { ...request, conversation: conversation.id },
  { ...request, input: [{ type: "item_reference", id: response.output[0].id }] },
  { ...request, tools: [], input: [{ role: "user", content: [{ type: "input_file", file_id: file.id }] }] },
];

/** Names another tenant's object in its body. */
const BY_BODY = {
  "POST /containers": [
    { name: "x", file_ids: [file.id] },
    { name: "x", snapshot_id: snapshot.id },
    { name: "x", links: [{ name: "db", container_id: box, ports: [80] }] },
    { name: "x", skills: [{ type: "skill_reference", skill_id: skill.id }] },
  ],
  "POST /responses": [
    ...inHistory,
    inContainer({ type: "container_reference", container_id: ids.container_id }),
    inContainer({ type: "container_auto", file_ids: [file.id] }),
    inContainer({ type: "container_auto", snapshot_id: snapshot.id }),
    { ...request, tools: [{ type: "code_interpreter", container: ids.container_id }] },
    { ...request, input: [{ type: "mcp_approval_response", approval_request_id: approval.id, approve: true }] },
  ],
  "POST /responses/input_tokens": inHistory,
  "POST /responses/compact": inHistory.slice(1),
  "POST /conversations": [{ items: [{ type: "item_reference", id: response.output[0].id }] }],
};

const LISTS = [
  "GET /containers",
  "GET /responses",
  "GET /conversations",
  "GET /files",
  "GET /skills",
  "GET /approvals",
  "GET /snapshots",
  "GET /usage",
];
const NAME_NO_OBJECT = ["POST /files", "POST /skills", "POST /snapshots", "GET /models", "GET /models/{model}"];

function call({ baseUrl, key }, route, body?) {
  const [method, pattern] = route.split(" ");
  const path = pattern
    .replace("/{container_id}/service", `/${box}/service`)
    .replace("/{container_id}/files/{file_id}", `/{container_id}/files/${containerFileId}`)
    .replace(/\{(\w+)\}/g, (_, name) => ids[name]);
  return fetch(baseUrl + path, {
    method,
    headers: { authorization: `Bearer ${key}` },
    body: body instanceof FormData ? body : JSON.stringify(body),
  });
}

test("these tables have every route", async () => {
  const { paths } = await (await fetch(server.baseUrl.replace("/v1", "/openapi.json"))).json();
  const served = Object.entries(paths).flatMap(([path, methods]) =>
    Object.keys(methods).map((method) => `${method.toUpperCase()} ${path}`),
  );
  expect(
    [...Object.keys(BY_PATH), ...Object.keys(BY_BODY), ...LISTS, ...NAME_NO_OBJECT, "GET /overview"].sort(),
  ).toEqual(served.sort());
});

describe("another tenant", () => {
  test.for(LISTS)("sees nothing in %s", async (route) => {
    await expect.poll(async () => (await (await call(ours, route)).json()).data).not.toEqual([]);
    expect((await (await call(theirs, route)).json()).data).toEqual([]);
  });

  test.for([
    ...Object.entries(BY_PATH),
    ...Object.entries(BY_BODY).flatMap(([route, bodies]) => bodies.map((body) => [route, body])),
  ])("gets a 404 from %s %j", async ([route, body]) => {
    const answer = await call(theirs, route, body);
    expect({ status: answer.status, ...(await answer.json()).error }).toMatchObject({ status: 404, code: null });
  });

  test("sees nothing in the overview, nor that a container was deleted", async () => {
    const gone = await ours.create();
    await ours.client.containers.delete(gone);
    expect((await ours.client.get("/overview?others=ended")).others.data).toMatchObject([{ id: gone }]);
    expect(JSON.stringify(await theirs.client.get("/overview?others=ended"))).not.toContain("cntr_");
    await expect(theirs.client.get(`/containers/${gone}/transcript`)).rejects.toThrow(/not found\.$/);
    await expect(theirs.run(gone, "true")).rejects.toThrow(/not found\.$/);
  });

  test("cannot continue a response, which is as if it did not exist, or open a compaction item", async () => {
    await expect(
      theirs.client.responses.create({ ...request, previous_response_id: response.id }),
    ).rejects.toMatchObject({ code: "previous_response_not_found" });
    await expect(theirs.client.responses.create({ ...request, input: compacted.output })).rejects.toThrow("tenant");
  });

  test("gets a 404 from a raw exec, and from a port's upgrade", async () => {
    expect(await runRaw(theirs, ids.container_id, { command: "rm f" })).toMatchObject({ status: 404 });
    expect(await openPort(theirs, ids.container_id, 80)).toMatchObject({ status: 404 });
    expect(await openPort(ours, ids.container_id, 80)).toMatchObject({ status: 502 });
  });

  test("gets a container of its own from replayed items", async () => {
    upstream.script(shellStep("cat f"), { text: "done" });
    const replayed = await theirs.client.responses.create({ ...request, input: [user, ...response.output, user] });
    expect([containerOf(replayed) === ids.container_id, ...stdoutOf(replayed)]).toEqual([false, ""]);
  });

  test("does not share an Idempotency-Key", async () => {
    const make = ({ client }) => client.conversations.create({}, { headers: { "idempotency-key": "same" } });
    expect((await make(ours)).id).not.toBe((await make(theirs)).id);
  });
});

test("after all that, the owner still has everything", async () => {
  for (const route of Object.keys(BY_PATH).filter((name) => name.startsWith("GET")))
    expect([route, (await call(ours, route)).status]).toEqual([route, route.endsWith("/attach") ? 400 : 200]);
  expect((await ours.run(ids.container_id, "cat f")).stdout).toBe("private\n");
});
