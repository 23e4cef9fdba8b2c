import { expect, test } from "vitest";
import { exited } from "../support/api.js";
import { withNewKey } from "../support/keys.js";
import { attachTo, boxOf, startProcess } from "../support/processes.js";
import { serverForTest } from "../support/server.js";

const PTY = { cols: 80, rows: 24 };

test("an allowed command is denied with a terminal or an open stdin, and a denied one without", async () => {
  const server = await serverForTest({ policy: { allow: ["python3"], otherwise: "deny" } });
  const id = await server.create();
  const start = (body) => startProcess(server, id, body);
  await expect(start({ command: "touch ran" })).rejects.toMatchObject({ code: "command_denied" });
  await expect(start({ command: "python3", pty: PTY })).rejects.toThrow("denies a terminal");
  await expect(start({ command: "python3", stdin: true })).rejects.toThrow("denies a process with an open stdin");
  expect((await (await start({ command: "python3 -V" })).ended()).outcome).toEqual(exited(0));
  expect((await server.client.get(`/containers/${id}/processes`)).data).toHaveLength(1);
});

test("a key that needs approval gets a terminal by asking, and not by typing into another key's", async () => {
  const server = await serverForTest();
  const id = await server.create();
  const asker = await withNewKey(server, { name: "asker", settings: { approval: "operator" } });
  const owners = await startProcess(server, id, { command: "cat", pty: PTY });
  await expect(asker.client.post(`${owners.path}/input`, { body: { text: "a" } })).rejects.toMatchObject({
    status: 403,
  });
  const { socket, closed } = await attachTo(asker, `${owners.path}/attach`);
  socket.send("b");
  expect(await closed).toEqual([1011, "command_denied"]);
  await owners.post("input", { text: "c" });
  await owners.prints("c");
  expect((await owners.output()).text).toBe("c");

  const asking = startProcess(asker, id, { command: "cat", pty: PTY });
  const waiting = async () => (await server.client.get("/approvals?status=pending")).data;
  await expect.poll(waiting).toMatchObject([{ arguments: expect.stringContaining('"interactive":"terminal"') }]);
  await server.client.post(`/approvals/${(await waiting())[0].id}`, { body: { approve: true } });
  const own = await asking;
  await own.post("input", { text: "mine" });
  await own.prints("mine");
});

test.for([undefined, PTY])(
  "no variable replaces the text that the policy has seen, with the terminal %j",
  async (pty) => {
    const server = await serverForTest();
    const env = { SHELLYARD_PROGRAM: "echo replaced" };
    const process = await startProcess(server, await server.create({ env }), { command: "echo seen", env, pty });
    await process.ended();
    expect((await process.output()).text.trim()).toBe("seen");
  },
);

test("a list of words is ruled as the same words are when typed", async () => {
  const server = await serverForTest({ policy: { deny: ["git push"], allow: ["git"], otherwise: "deny" } });
  const box = await boxOf(server, await server.create());
  await expect(box.spawn(["git", "push"])).rejects.toThrow("/git push/");
  expect((await box.interact(["git", "--version"])).exitCode).toBe(0);
});
