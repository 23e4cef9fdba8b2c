import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, request } from "node:https";
import { dirname, join } from "node:path";
import { buffer } from "node:stream/consumers";
import pino from "pino";
import { expect, onTestFinished, test } from "vitest";
import { parse, stringify } from "yaml";
import { createRuntime } from "../../src/app/runtimes.js";
import { defaultSpec } from "../../src/containers/config.js";
import { randomHex } from "../../src/protocol/ids.js";
import { Launcher } from "../../src/sandbox/launcher.js";
import { loadSettings } from "../../src/settings/load.js";
import { apply, kubectl, NAMESPACE, serviceAccountFile, shareImages } from "../support/backend.js";
import { folderWith } from "../support/folder.js";
import { shellyard } from "../support/run-program.js";

/** What managed clusters do, as far as the test cluster can be made to do it. */

const log = pino({ enabled: false });

async function runtimeWith(flags = {}) {
  const given = { runtime: "kubernetes", kubeconfig: serviceAccountFile(), ...flags };
  const settings = loadSettings({ env: {}, flags: given });
  const [runtime, id] = [await createRuntime(settings, randomHex(16), {}, log), randomHex(40)];
  onTestFinished(() => kubectl(["delete", "pod", `shellyard-${id}`, "-n", settings.namespace, "--ignore-not-found"]));
  const create = async () => {
    await runtime.create(id, defaultSpec(settings));
    return JSON.parse(await kubectl(["get", "pod", `shellyard-${id}`, "-n", settings.namespace, "-o", "json"]));
  };
  return { runtime, settings, id, create };
}

/** A way to the real API server. `meddle` gets each call, and a function that passes it on, and returns the answer. */
async function meddlingProxy(meddle) {
  const config = parse(readFileSync(serviceAccountFile(), "utf8"));
  const { cluster } = config.clusters[0];
  const [cert, key] = ["api.crt", "api.key"].map((name) => readFileSync(join(dirname(serviceAccountFile()), name)));
  const target = cluster.server;
  const proxy = createServer({ cert, key }, async (call, reply) => {
    const { method, headers, url } = call;
    const passOn = async (body) => {
      const options = { method, ca: cert, headers: { ...headers, host: "10.96.0.1", "content-length": body.length } };
      const [answer] = await once(request(target + url, options).end(body), "response");
      return { status: answer.statusCode, body: await buffer(answer) };
    };
    const { status, body, ...more } = await meddle({ method, url, body: await buffer(call) }, passOn);
    reply.writeHead(status, { "content-type": "application/json", ...more }).end(body);
  });
  const counts = { connections: 0 };
  proxy.on("connection", () => counts.connections++);
  await once(proxy.listen(0, "10.96.0.1"), "listening");
  onTestFinished(() => proxy.close().closeAllConnections());
  cluster.server = `https://10.96.0.1:${proxy.address().port}`;
  return { kubeconfig: join(folderWith({ config: stringify(config) }), "config"), counts };
}

const failure = (status, reason, more = {}) => ({ status, body: JSON.stringify({ reason, message: reason }), ...more });

test("a pod starts through conflicts, throttling and a lost answer, over one connection", async () => {
  const faults = {
    POST: [() => failure(409, "Conflict"), (pass) => pass().then(() => failure(504, "Timeout"))],
    GET: [
      (pass) => pass(),
      () => failure(429, "TooManyRequests", { "retry-after": "1" }),
      () => failure(500, "InternalError"),
    ],
  };
  const { kubeconfig, counts } = await meddlingProxy(({ method, body }, passOn) =>
    (faults[method].shift() ?? ((pass) => pass()))(() => passOn(body)),
  );
  const { create } = await runtimeWith({ kubeconfig });
  expect((await create()).status.phase).toBe("Running");
  expect([faults, counts]).toEqual([{ POST: [], GET: [] }, { connections: 1 }]);
});

test("throttling that lasts is a 503, and a refusal is not repeated", async () => {
  const throttled = await meddlingProxy(() => failure(429, "TooManyRequests", { "retry-after": "600" }));
  await expect((await runtimeWith({ kubeconfig: throttled.kubeconfig })).create()).rejects.toMatchObject({
    status: 503,
  });

  let posts = 0;
  const { kubeconfig } = await meddlingProxy(({ method, body }, passOn) =>
    method === "POST" && ++posts ? failure(403, "Forbidden") : passOn(body),
  );
  await expect((await runtimeWith({ kubeconfig })).create()).rejects.toMatchObject({ code: "cluster_refused" });
  expect(posts).toBe(1);
});

test("where limits are lowered to their requests, the setting that mends the disk is named, and does", async () => {
  const { kubeconfig } = await meddlingProxy(({ method, body }, passOn) => {
    if (method !== "POST") return passOn(body);
    const pod = JSON.parse(body);
    const { limits, requests } = pod.spec.containers[0].resources;
    limits["ephemeral-storage"] = requests["ephemeral-storage"];
    return passOn(Buffer.from(JSON.stringify(pod)));
  });
  const differencesWith = async (flags) => {
    const { create, runtime } = await runtimeWith({ kubeconfig, max_disk: "1g", ...flags });
    await create();
    return (await runtime.describe()).differences;
  };
  expect(await differencesWith({})).toEqual([expect.stringMatching(/ephemeral-storage.*pod_disk_request/)]);
  expect(await differencesWith({ pod_disk_request: "3g" })).toEqual([]);
});

test("a pod has an owner, and asks both autoscalers not to evict it", async () => {
  const { metadata } = await (await runtimeWith()).create();
  const uid = await kubectl(["get", "namespace", NAMESPACE, "-o", "jsonpath={.metadata.uid}"]);
  expect(metadata).toMatchObject({
    ownerReferences: [{ kind: "Namespace", uid }],
    annotations: { "karpenter.sh/do-not-disrupt": "true", "cluster-autoscaler.kubernetes.io/safe-to-evict": "false" },
  });
});

test("a Role that cannot read its namespace still starts pods, and is told what they lack", async () => {
  const metadata = { name: "shellyard", namespace: "pods-only" };
  const rbac = { apiVersion: "rbac.authorization.k8s.io/v1", metadata };
  await apply(
    { apiVersion: "v1", kind: "Namespace", metadata: { name: metadata.namespace } },
    { ...rbac, kind: "Role", rules: [{ apiGroups: [""], resources: ["pods"], verbs: ["create", "get", "list"] }] },
    {
      ...rbac,
      kind: "RoleBinding",
      roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "Role", name: "shellyard" },
      subjects: [{ kind: "ServiceAccount", name: "shellyard", namespace: "shellyard" }],
    },
  );
  await kubectl(["wait", "--for=create", "serviceaccount/default", "-n", metadata.namespace]);
  const { create, runtime } = await runtimeWith({ namespace: metadata.namespace });
  const pod = await create();
  expect((await runtime.describe()).differences).toEqual([expect.stringMatching(/no owner.*rbac.yaml/)]);
  expect([pod.status.phase, pod.metadata.ownerReferences]).toEqual(["Running", undefined]);
});

test("a pod outside the policy shares its name, up to the last hyphen, with no other", async () => {
  const { runtime, settings } = await runtimeWith();
  const launcher = new Launcher(runtime, randomHex(16), log);
  const claims = [false, true, true].map((isOutsideNetworkPolicy) =>
    launcher.start({ ...defaultSpec(settings), isOutsideNetworkPolicy }),
  );
  await Promise.all(claims.map(({ started }) => started));
  const names = (await runtime.list()).map((id) => `shellyard-${id}`);
  await kubectl(["get", "pods", "-n", NAMESPACE, ...names]);
  for (const claim of claims) launcher.discard(claim);
  await launcher.settled();
  expect(new Set(names.map((name) => name.slice(0, name.lastIndexOf("-")))).size).toBe(3);
  expect(await runtime.list()).toEqual([]);
});

test("images that are built for a platform run on its nodes, and on no others", async () => {
  const [own, other] = process.arch === "arm64" ? ["arm64", "amd64"] : ["amd64", "arm64"];
  const images = (await shellyard(["images", "--image-platform", `linux/${own}`])).stdout.trim().split("\n");
  expect(images).toEqual(Array(2).fill(expect.stringMatching(`-${own}$`)));
  await shareImages(...images);
  const { spec } = await (await runtimeWith({ image_platform: `linux/${own}` })).create();
  expect([spec.initContainers[0].image, spec.containers[0].image]).toEqual(images);

  const elsewhere = await runtimeWith({ image_platform: `linux/${other}`, pod_start_timeout_ms: 3000 });
  await expect(elsewhere.create()).rejects.toMatchObject({
    code: "unschedulable",
    message: expect.stringContaining("selector"),
  });
}, 600_000);
