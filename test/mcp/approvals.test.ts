import { expect, onTestFinished, test, vi } from "vitest";
import { withNewKey } from "../support/keys.js";
import { serverForFile, serverForTest } from "../support/server.js";
import { turnLogOf } from "../support/turn-log.js";
import { APPROVE, connect, overHttp } from "./support.js";

const server = await serverForFile({ approval: "client", policy: { allow: ["ls"] } });
const listing = async (id) => (await server.run(id, "ls")).stdout;

test("the user is asked, and who approved what is recorded", async () => {
  const onQuestion = vi.fn(() => APPROVE);
  const { create, run } = await connect(overHttp(server), { onQuestion });
  const id = await create();
  await run(id, "touch made #\r");
  expect((await run(id, "ls")).stdout).toBe("made\n");

  expect(onQuestion).toHaveBeenCalledOnce();
  expect(onQuestion.mock.calls[0][0].message).toContain("touch made #^M");
  expect(await turnLogOf(server.dataDir)).toContainEqual(
    expect.objectContaining({ type: "approval", session: id, status: "approved", by: "owner" }),
  );
});

test.each([
  [{ action: "decline" }, "user rejected"],
  [{ action: "cancel" }, "user rejected"],
  [{ action: "accept", content: { approve: false, reason: "not today" } }, "Reason: not today"],
])("nothing runs after the answer %j", async (reply, message) => {
  const { create, run } = await connect(overHttp(server), { onQuestion: () => reply });
  const id = await create();
  await expect(run(id, "touch made")).rejects.toThrow(message);
  expect(await listing(id)).toBe("");
});

test.each([{}, { revision: "older", onQuestion: () => APPROVE }])(
  "a client that cannot be asked is refused: %j",
  async (options) => {
    const { create, run } = await connect(overHttp(server), options);
    const id = await create();
    await expect(run(id, "touch made")).rejects.toThrow("this client cannot be asked");
    expect(await listing(id)).toBe("");
  },
);

test("an approval runs the same call, for the same key, in time, once", async () => {
  const round = ({ client }, args, more = {}) =>
    client.callTool({ name: "shell", arguments: args, ...more }, { allowInputRequired: true });
  const mine = await connect(overHttp(server), { manual: true });
  const args = { container_id: await mine.create(), commands: ["mktemp -p ."] };
  const { requestState } = await round(mine, args);
  const approved = { requestState, inputResponses: { approval: APPROVE } };
  const refusal = async (...given) => (await round(...given)).content[0].text;

  const { key } = await withNewKey(server, { name: "colleague", tenant: "default" });
  expect(await refusal(await connect(overHttp(server, key), { manual: true }), args, approved)).toContain(
    "not made for",
  );
  expect(await refusal(mine, { ...args, commands: ["touch other"] }, approved)).toContain("not made for");
  expect(await refusal(mine, { ...args, cwd: "/tmp" }, approved)).toContain("not made for");
  expect(await refusal(mine, args, { ...approved, requestState: `x${requestState}` })).toContain("not made for");
  expect(await refusal(mine, args, { requestState })).toContain("no answer");
  expect((await round(mine, args, { inputResponses: approved.inputResponses })).resultType).toBe("input_required");
  expect(await listing(args.container_id)).toBe("");

  const results = await Promise.all([round(mine, args, approved), round(mine, args, approved)]);
  expect(results.filter(({ isError }) => isError)).toHaveLength(1);
  expect(await refusal(mine, args, approved)).toContain("has been used");
  expect(await listing(args.container_id)).toMatch(/^tmp\.\w+\n$/);

  const later = { ...approved, requestState: (await round(mine, args)).requestState };
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 600_000 });
  onTestFinished(() => vi.useRealTimers());
  expect(await refusal(mine, args, later)).toContain("too late");
});

test("with operator approval the call waits for the decision", async () => {
  const overseen = await serverForTest({ approval: "operator" });
  const { create, run } = await connect(overHttp(overseen), { revision: "older" });
  const running = run(await create(), "echo allowed");
  const pending = async () => (await overseen.client.get("/approvals?status=pending")).data;
  await expect.poll(pending, { timeout: 20_000 }).toHaveLength(1);
  await overseen.client.post(`/approvals/${(await pending())[0].id}`, { body: { approve: true } });
  expect((await running).stdout).toBe("allowed\n");
});
