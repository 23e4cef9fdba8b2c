import { PassThrough } from "node:stream";
import { expect, test } from "vitest";
import { makePreview, startEcho, visit } from "../support/previews.js";
import { boxOf } from "../support/processes.js";
import { twoServers } from "./support.js";

test("either server has a container's terminal, previews and readings, also after its owner is killed", async () => {
  const { a, b } = await twoServers();
  const id = await a.create();
  await startEcho(a, id, 3000);
  const preview = await makePreview(b, id, 3000);
  expect([(await visit(a, preview)).status, (await visit(b, preview)).status]).toEqual([200, 200]);
  await expect
    .poll(() => b.client.get("/overview"))
    .toMatchObject({ running: [{ id }], usage: [{ container_id: id }] });

  let screen = "";
  const stdin = new PassThrough();
  const result = (await boxOf(b, id)).interact('read -rp "Name? " name; echo "Hello, $name"; exit 5', {
    tty: true,
    stdin,
    stdout: (bytes) => (screen += bytes),
  });
  await expect.poll(() => screen).toBe("Name? ");
  await a.stop("SIGKILL");
  stdin.write("Ada\r");
  expect([(await result).exitCode, screen]).toEqual([5, "Name? Ada\r\nHello, Ada\r\n"]);
  expect((await visit(b, preview)).status).toBe(200);
});
