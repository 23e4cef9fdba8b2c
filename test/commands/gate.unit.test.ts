import { existsSync } from "node:fs";
import { Readable } from "node:stream";
import { describe, expect, test } from "vitest";
import { describeCall } from "../../src/protocol/approval-text.js";
import { errors } from "../../src/protocol/errors.js";
import { newId } from "../../src/protocol/ids.js";
import { exited } from "../support/api.js";
import { localAppForFile } from "../support/local-app.js";
import { turnLogOf } from "../support/turn-log.js";

const { app, dataDir, pathOf, callerWith } = await localAppForFile();
const { gate, approvals } = app;
const signal = new AbortController().signal;

const create = (options = {}, caller = callerWith()) =>
  app.containerFactory.create(caller, { name: "test", ...options }, { signal });
const shared = await create();

const shell = (program, more = {}) => ({
  kind: "shell",
  program,
  author: "caller",
  via: "exec",
  callId: newId("call"),
  ...more,
});
const authorize = (settings, request, container = shared) =>
  gate.authorize(callerWith(settings), container, request, { signal });
const recordsOf = async ({ callId }) => (await turnLogOf(dataDir)).filter(({ call }) => call === callId);

test("a permit runs what was authorized, and only once", async () => {
  const request = shell({ commands: ["echo checked $A"], env: { A: "a" } });
  const permit = await authorize({}, request);
  request.program.commands[0] = "echo swapped";
  request.program.env.A = "b";

  expect(await gate.start(permit, {}).result).toMatchObject([{ stdout: "checked a\n" }]);
  expect(() => gate.start(permit, {})).toThrow("has been used");
});

test("a call over a limit is denied before anybody is asked", async () => {
  const request = shell({ commands: ["true"], timeout_ms: 1e9 });
  expect(await authorize({ approval: "operator" }, request)).toMatchObject({ by: "limit", error: { status: 400 } });
  expect(await approvals.findForCall("default", request.callId)).toBeUndefined();
});

describe("a variable that changes what runs", () => {
  const settings = { policy: { allow: ["ls"], otherwise: "deny" } };
  const denial = { by: "policy", error: { status: 403, message: expect.stringContaining("PATH") } };

  test("is denied on the request", async () => {
    expect((await authorize(settings, shell({ commands: ["ls"], env: { COLOUR: "no" } }))).type).toBe("permit");
    expect(await authorize(settings, shell({ commands: ["ls"], env: { PATH: "." } }))).toMatchObject(denial);
  });

  test.for([
    ["env", { env: { PATH: "." } }],
    [
      "a secret's name",
      {
        network_policy: {
          type: "allowlist",
          allowed_domains: ["a.test"],
          domain_secrets: [{ domain: "a.test", name: "PATH", value: "v" }],
        },
      },
    ],
  ])("is denied when the container sets it through %s, and the container warns of that", async ([, options]) => {
    const container = await create(options, callerWith(settings));
    expect(container.toObject().warnings).toMatchObject([{ code: "allow_list_not_applied" }]);
    expect(await authorize(settings, shell({ commands: ["ls"] }), container)).toMatchObject(denial);
  });

  test("is shown to whoever approves, unless it is a credential", async () => {
    const container = await create({
      env: { GIT_ASKPASS: "./ask", GIT_TOKEN: "hunter2", PIP_INDEX_URL: "https://a:b@c", PLAIN: "x" },
    });
    const request = shell({ commands: ["git log"] }, { author: "model" });
    const { approval } = await authorize({ approval: "client", policy: { allow: ["git"] } }, request, container);
    expect(describeCall(approval)).toBe(
      '$ git log\nwith container_env: {"GIT_ASKPASS":"./ask","GIT_TOKEN":"[redacted]","PIP_INDEX_URL":"https://a:[redacted]@c"}',
    );
  });
});

describe("approval by the client", () => {
  const settings = { approval: "client" };
  const answer = async ({ callId }, decision) =>
    approvals.answer(callerWith(), await approvals.findForCall("default", callId), decision);

  test("is needed for what a model wrote, and not for what the caller wrote", async () => {
    const typeFor = async (author) => (await authorize(settings, shell({ commands: ["true"] }, { author }))).type;
    expect([await typeFor("model"), await typeFor("caller")]).toEqual(["needs_approval", "permit"]);
  });

  test("gives one permit, however many ask for it", async () => {
    const request = shell({ commands: ["true"] }, { author: "model" });
    await authorize(settings, request);
    await answer(request, { approve: true });
    const answers = await Promise.all([1, 2, 3].map(() => authorize(settings, request)));
    expect(answers.map(({ type }) => type).sort()).toEqual(["denied", "denied", "permit"]);
  });

  test("a rejection holds after the policy has come to allow the call, and a denial after an approval", async () => {
    const [rejected, approved] = [1, 2].map(() =>
      shell({ commands: ["true"] }, { author: "model", hasApproval: true }),
    );
    for (const request of [rejected, approved]) await authorize(settings, request);
    await answer(rejected, { approve: false });
    await answer(approved, { approve: true });

    expect(await authorize({}, rejected)).toMatchObject({ by: "approval" });
    expect(await authorize({ policy: { deny: ["true"] } }, approved)).toMatchObject({ by: "policy" });
    expect(await authorize({}, approved)).toMatchObject({ by: "approval" });
  });
});

describe("every command gets a result", () => {
  async function startSlow(container) {
    const request = shell({ commands: ["true", "echo begun; sleep 60", "touch never"] });
    const permit = await authorize({}, request, container);
    let handle;
    await new Promise((onOutput) => {
      handle = gate.start(permit, { onOutput });
    });
    return { request, handle };
  }
  const CUT_SHORT = [
    { type: "command" },
    { index: 0, outcome: exited(0) },
    { index: 1, status: "interrupted" },
    { index: 2, status: "not_run" },
  ];

  test("when its call is killed", async () => {
    const { request, handle } = await startSlow(shared);
    handle.kill(errors.cancelled());
    expect(await handle.result).toHaveLength(2);
    expect(await recordsOf(request)).toMatchObject(CUT_SHORT);
    expect(existsSync(pathOf("never"))).toBe(false);
  });

  test("when its container is deleted", async () => {
    const container = await create();
    const { request, handle } = await startSlow(container);
    const failure = handle.result.catch((error) => error);
    await app.containers.delete("default", container.id);
    expect(await failure).toMatchObject({ status: 404 });
    expect(container.state).toEqual({ type: "ended", reason: await failure });
    expect(await recordsOf(request)).toMatchObject(CUT_SHORT);
  });

  test("when its service cannot start", async () => {
    await expect(create({ service: { command: ["sleep", "two words"] } })).rejects.toThrow("only a container");
    expect((await turnLogOf(dataDir)).slice(-2)).toMatchObject([
      { type: "command", tool: "service", commands: ["sleep 'two words'"] },
      { type: "result", status: "not_run", error: "image_unavailable" },
    ]);
  });
});

describe("the log has a command's inputs", () => {
  test("its variables and the container's, without the values of credentials", async () => {
    const container = await create({ env: { MODE: "ci", DB_PASSWORD: "hunter2" } });
    const request = shell({
      commands: ["true"],
      env: { A: "b", MYSQL_PW: "hunter3", DB: "Server=x;Password=hunter4;a" },
    });
    await gate.start(await authorize({}, request, container), {}).result;
    expect((await recordsOf(request))[0]).toMatchObject({
      env: { A: "b", MYSQL_PW: "[redacted]", DB: "Server=x;Password=[redacted];a" },
      container_env: { MODE: "ci", DB_PASSWORD: "[redacted]" },
    });

    const next = shell({ commands: ["true"] });
    await gate.start(await authorize({}, next, container), {}).result;
    expect((await recordsOf(next))[0]).not.toHaveProperty("container_env");
  });

  test("the start of its stdin, and how much there was", async () => {
    const settings = { output_length: 4 };
    const plain = shell({ commands: ["cat"], stdin: "abcdefé" });
    await gate.start(await authorize(settings, plain), {}).result;
    const raw = shell({ command: "cat" }, { kind: "raw" });
    const stdin = Readable.from(["ab", "cde", "fé"].map((text) => Buffer.from(text)));
    await gate.start(await authorize(settings, raw), { stdin, onStart() {}, async onOutput() {} }).result;

    const logged = { stdin: "abcd", stdin_bytes: 8 };
    expect([(await recordsOf(plain))[0], (await recordsOf(raw))[1]]).toMatchObject([logged, logged]);
  });
});
