import { once } from "node:events";
import { createServer } from "node:http";
import { connect } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { splice } from "../../src/util/streams.js";
import { CA_FILE, site } from "../security/sites.js";
import { API_KEY } from "../support/api.js";
import { installation } from "../support/installation.js";
import { chatCompletion } from "../support/scripted-steps.js";

const models = await site("models.test", (_, response) =>
  response
    .writeHead(200, { "content-type": "application/json" })
    .end(JSON.stringify(chatCompletion({ text: "ok" }, "m"))),
);

test("an HTTPS upstream is reached through a tunnel, so the proxy never sees its key", async () => {
  const tunnels = [];
  const proxy = createServer().on("connect", ({ url, headers }, socket) => {
    tunnels.push([url, headers.authorization]);
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    splice(socket, connect(models.port, "127.0.0.1"));
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void proxy.close());

  const flags = ["--upstream-url", `${models.url}/v1`, "--upstream-key", "model-key", "--context-window", "9000"];
  const { client } = await installation(...flags).start(
    ["--upstream-proxy", `http://127.0.0.1:${proxy.address().port}`],
    {
      SHELLYARD_API_KEY: API_KEY,
      NODE_EXTRA_CA_CERTS: CA_FILE,
    },
  );
  expect((await client.responses.create({ model: "m", input: "hi" })).output_text).toBe("ok");
  expect([tunnels, models.requests[0].authorization]).toEqual([[[models.domain, undefined]], "Bearer model-key"]);
});
