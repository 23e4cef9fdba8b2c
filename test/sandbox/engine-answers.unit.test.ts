import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { Engine } from "../../src/sandbox/docker/engine.js";
import { Images } from "../../src/sandbox/docker/images.js";
import { requireProtections } from "../../src/sandbox/docker/protections.js";
import { readPodState } from "../../src/sandbox/kubernetes/pod-state.js";

/** Answers that none of the engines on the test machine can be made to give. */

async function imitatedEngine(answer) {
  const server = createServer((request, reply) => {
    const [status, body, headers] = answer(request.resume().url);
    reply.writeHead(status, headers).end(JSON.stringify(body));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return new Engine({ host: `tcp://127.0.0.1:${server.address().port}` });
}

test("requests name the engine's version, also after it was upgraded under a running server", async () => {
  let version = "1.43";
  const { docker } = await imitatedEngine((url) => {
    if (url === "/_ping") return [200, "OK", { "api-version": version }];
    return url.startsWith(`/v${version}/`) ? [200, { url }] : [400, { message: "client version 1.43 is too old" }];
  });
  expect(await docker.info()).toEqual({ url: "/v1.43/info" });
  version = "1.52";
  expect(await docker.info()).toEqual({ url: "/v1.52/info" });
});

test("a failed pull is reported when only errorDetail tells of it", async () => {
  const engine = await imitatedEngine((url) =>
    url.includes("/json") ? [404, {}] : [200, { errorDetail: { message: "no space left" } }],
  );
  await expect(new Images(engine, { onProgress() {} }).get("registry.test/app")).rejects.toThrow("no space left");
});

test.for([
  [{ NetworkMode: "bridge" }, "the network 'bridge'"],
  [{ SecurityOpt: null }, "gain privileges"],
  [{ Privileged: true }, "gain privileges"],
  [{ Memory: 0 }, "the memory limit"],
  [{ PidsLimit: null }, "the process limit"],
  [{ NanoCpus: 0 }, "the CPU limit"],
])("a container that was made with %j is refused", ([change, message]) => {
  const applied = { NetworkMode: "none", SecurityOpt: ["no-new-privileges"], Memory: 1, NanoCpus: 1, PidsLimit: 1 };
  const info = { CgroupDriver: "systemd", SecurityOptions: null };
  expect(() => requireProtections(applied, info, {})).not.toThrow();
  expect(() => requireProtections({ ...applied, ...change }, info, {})).toThrow(message);
});

test("a pod whose image is for another processor fails at once, and names image_platform", () => {
  const terminated = { exitCode: 255, message: "exec /usr/bin/sh: exec format error\n" };
  const status = { phase: "Pending", initContainerStatuses: [{ image: "tools", state: { terminated } }] };
  expect(readPodState({ status })).toMatchObject({
    type: "failed",
    error: { message: expect.stringContaining("image_platform") },
  });
});
