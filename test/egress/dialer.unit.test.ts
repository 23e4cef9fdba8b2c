import { once } from "node:events";
import { createServer } from "node:net";
import { networkInterfaces } from "node:os";
import { expect, onTestFinished, test } from "vitest";
import { Dialer } from "../../src/egress/dialer.js";
import { loadSettings } from "../../src/settings/load.js";
import { freePort } from "../support/free-port.js";

const hasIpv6 = Object.values(networkInterfaces())
  .flat()
  .some(({ address }) => address === "::1");

test.runIf(hasIpv6).for([
  [["::1", "127.0.0.1"], ["::1", "127.0.0.1"], "::1"],
  [["127.0.0.1", "::1"], ["::1", "127.0.0.1"], "127.0.0.1"],
  [["127.0.0.1", "127.0.0.1", "127.0.0.1", "127.0.0.1", "::1"], ["::1"], "::1"],
])("a name with the addresses %j, of which %j listen, is reached at %s", async ([addresses, listening, reached]) => {
  const port = await freePort();
  for (const host of listening) {
    const server = createServer((socket) => socket.end()).listen(port, host);
    onTestFinished(() => void server.close());
    await once(server, "listening");
  }
  const settings = loadSettings({ env: {}, flags: { internal_hosts: [`both.test:${port}`] } });
  const socket = await new Dialer(settings, async () => addresses).connect({ host: "both.test", port });
  expect(socket.remoteAddress).toBe(reached);
  socket.destroy();
});
