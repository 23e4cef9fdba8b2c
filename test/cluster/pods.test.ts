import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { parseAllDocuments } from "yaml";
import { exited } from "../support/api.js";
import { apply, backendSettings, kubectl, NAMESPACE, serviceAccountFile } from "../support/backend.js";
import { query, sandboxesOf } from "../support/engine.js";
import { installation } from "../support/installation.js";
import { shellyard } from "../support/run-program.js";
import { serverForFile, serverForTest } from "../support/server.js";

const server = await serverForFile({ allowed_images: ["*"], sweep_interval_ms: 3_600_000 });

const podName = (id, { dataDir } = server) =>
  `shellyard-${query(dataDir, "select sandbox_id from containers where id = ?", id)[0].sandbox_id}`;
const podOf = async (...which) =>
  JSON.parse(await kubectl(["get", "pod", podName(...which), "-n", NAMESPACE, "-o", "json"]));

test("when a container is killed as a whole, its files stay and the restart is reported", async () => {
  const id = await server.create();
  await server.run(id, "echo kept > note");
  const running = server.run(id, "touch begun; sleep 600");
  await expect.poll(async () => (await server.run(id, "ls begun")).stdout).toBe("begun\n");
  // What the kernel does to a container that runs out of memory on cgroup v2.
  const task = (await podOf(id)).status.containerStatuses[0].containerID.replace("containerd://", "");
  execFileSync("ctr", ["-n", "k8s.io", "tasks", "kill", "--all", "--signal", "KILL", task]);

  expect(await running).toMatchObject({ outcome: exited(-1), stderr: expect.stringMatching(/restarted.*memory/) });
  expect(await server.run(id, "cat note")).toMatchObject({
    stdout: "kept\n",
    stderr: expect.stringContaining("its files in /mnt/data, /home/oai and /tmp are kept"),
  });
});

test("an evicted pod is named as that, now and later", async () => {
  const id = await server.create();
  // The finalizer keeps it in sight, as a pod that the kubelet evicts is.
  const finalizers = (value) =>
    kubectl([
      "patch",
      "pod",
      podName(id),
      "-n",
      NAMESPACE,
      "--type=merge",
      "-p",
      JSON.stringify({ metadata: { finalizers: value } }),
    ]);
  await finalizers(["test.example/keep"]);
  onTestFinished(() => finalizers(null));
  const eviction = { apiVersion: "policy/v1", kind: "Eviction", metadata: { name: podName(id) } };
  await kubectl(
    ["create", "--raw", `/api/v1/namespaces/${NAMESPACE}/pods/${podName(id)}/eviction`, "-f", "-"],
    JSON.stringify(eviction),
  );

  const attempt = () => server.run(id, "true").catch((error) => error);
  await expect
    .poll(attempt)
    .toMatchObject({ code: "container_expired", message: expect.stringContaining("was evicted from its node") });
  expect((await attempt()).message).toContain("was evicted from its node");
});

test("an image that cannot be pulled, and a pod that fits no node, are clear errors that leave nothing behind", async () => {
  const own = await serverForTest({ allowed_images: ["*"] });
  const emptyRegistry = new URL(own.upstream.url).host;
  await expect(own.create({ image: `${emptyRegistry}/absent:1` })).rejects.toMatchObject({
    code: "image_unavailable",
    message: expect.stringMatching(/absent:1.*its node cannot pull it/),
  });
  const greedy = await serverForTest({ pod_memory_request: "900t", pod_start_timeout_ms: 2000 });
  await expect(greedy.create({ memory_limit: "900t" })).rejects.toMatchObject({
    code: "unschedulable",
    message: expect.stringContaining("Insufficient memory"),
  });
  for (const { dataDir } of [own, greedy]) await expect.poll(() => sandboxesOf(dataDir)).toEqual([]);
});

test("a RuntimeClass is used, by the warm pool too, and one that is missing is named", async () => {
  await apply({ apiVersion: "node.k8s.io/v1", kind: "RuntimeClass", metadata: { name: "chosen" }, handler: "runc" });
  const own = await serverForTest({ runtime_class: "chosen", pool_size: 1, max_pool_size: 1 });
  await expect.poll(async () => (await fetch(own.baseUrl.replace("/v1", "/readyz"))).status).toBe(200);
  const answer = await own.send("POST", "/containers", { name: "warm" });
  expect(answer.headers.get("x-shellyard-pool")).toBe("hit");
  expect((await podOf((await answer.json()).id, own)).spec.runtimeClassName).toBe("chosen");

  const wrong = await serverForTest({ runtime_class: "absent" });
  await expect(wrong.create()).rejects.toThrow(/RuntimeClass "absent" not found.*runtime_class/);
});

test("the shipped service account can do nothing but run pods in its namespace", async () => {
  const can = (...words) =>
    kubectl(["--kubeconfig", serviceAccountFile(), "auth", "can-i", ...words]).then(
      () => true,
      () => false,
    );
  const refused = [
    ["get", "secrets", "-n", NAMESPACE],
    ["delete", "networkpolicies", "-n", NAMESPACE],
    ["patch", "pods", "-n", NAMESPACE],
    ["create", "pods", "-n", "shellyard"],
    ["list", "nodes"],
    ["get", "namespaces/shellyard", "-n", "shellyard"],
  ];
  expect(await Promise.all([["create", "pods", "-n", NAMESPACE], ...refused].map((words) => can(...words)))).toEqual([
    true,
    ...refused.map(() => false),
  ]);
  const elsewhere = await serverForTest({ namespace: "default" });
  await expect(elsewhere.create()).rejects.toThrow(/Kubernetes refused.*forbidden/);
});

test("where the NetworkPolicy is not enforced, the server does not start", async () => {
  await expect(serverForTest({ accept_open_network: false })).rejects.toThrow(
    /NetworkPolicy is not enforced.*accept_open_network/,
  );
});

test("where it is enforced, a second server starts and doctor agrees", async () => {
  const shipped = ["namespaces", "rbac", "network-policy"].map((name) =>
    readFileSync(`deploy/kubernetes/${name}.yaml`, "utf8"),
  );
  await apply(
    ...shipped.flatMap((text) =>
      parseAllDocuments(text.replaceAll(NAMESPACE, "enforced")).map((document) => document.toJS()),
    ),
  );
  await kubectl(["wait", "--for=create", "serviceaccount/default", "-n", "enforced"]);
  const own = installation("--namespace", "enforced");
  // This one's sweep must leave the other's pods alone.
  await own.start(["--sweep-interval-ms", "100"]);
  const checked = await own.start(["--accept-open-network", "false"]);
  expect((await checked.client.containers.list()).data).toEqual([]);

  const { kubeconfig, database_url } = backendSettings(own.dataDir);
  const flags = [
    "--runtime",
    "kubernetes",
    "--namespace",
    "enforced",
    "--kubeconfig",
    kubeconfig,
    "--database-url",
    database_url,
  ];
  const { code, stdout } = await shellyard(["doctor", ...flags]);
  expect(stdout).toMatch(/ok +network: the NetworkPolicy is enforced.*ok +process limit.*ok +database: PostgreSQL/s);
  expect(code).toBe(0);
}, 180_000);
