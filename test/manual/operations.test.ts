import { spawn } from "node:child_process";
import { once } from "node:events";
import { userInfo } from "node:os";
import { resolve } from "node:path";
import { Shellyard } from "shellyard";
import { expect, onTestFinished } from "vitest";
import { createAuthority, issue } from "../../src/egress/certificates.js";
import { freePort } from "../support/free-port.js";
import { seedablePostgresImage } from "../support/postgres-image.js";
import { toolPath } from "../support/tool-path.js";
import { testPage } from "./reader.js";

const COMPOSE_TEST = "test/compose/compose.test.ts";

testPage("docs/operations/deploying.md", async ({ serve, run, runsIn, take, write, shell, standIns, folder }) => {
  runsIn(COMPOSE_TEST, "docker compose up");
  await serve("--allowed-hosts shell.example.com");
  expect(await run("/metrics")).toContain("shellyard_containers 0");

  const [port, authority] = [await freePort(), await createAuthority("Test company")];
  const { cert, key } = await issue(authority, "shell.example.com");
  write("ca.pem", authority.cert);
  write("shell.example.com.pem", cert);
  write("shell.example.com.key", key);
  Object.assign(standIns, { "listen 443": `listen 127.0.0.1:${port}`, "/etc/ssl": folder });
  write(
    "nginx.conf",
    `daemon off; user ${userInfo().username}; pid nginx.pid; events {} http { access_log off; ${take("proxy_pass")} }`,
  );
  await shell("mkdir -p var/tmp/nginx");
  const nginx = spawn(toolPath("nginx", "conda", "nginx"), ["-p", folder, "-c", "nginx.conf", "-e", "stderr"], {
    stdio: "inherit",
  });
  const closed = once(nginx, "close");
  onTestFinished(() => nginx.kill() && closed);

  const curl = `curl -sS --retry 20 --retry-delay 1 --retry-connrefused --cacert ca.pem --resolve shell.example.com:${port}:127.0.0.1`;
  const models = await shell(
    `${curl} https://shell.example.com:${port}/v1/models -H "Authorization: Bearer $OPENAI_API_KEY"`,
  );
  expect(JSON.parse(models).data[0].id).toBe("literal");
});

testPage("docs/operations/backups.md", async ({ serve, run, runsIn, shell }) => {
  await serve();
  await shell("shellyard keys create kept");
  expect(await run("--data-dir restored", "shellyard keys list --data-dir restored")).toContain("kept");
  runsIn(COMPOSE_TEST, "docker compose down");
});

testPage("docs/operations/security.md", async ({ run, skip }) => {
  const keys = await run("shellyard keys create", "shellyard keys list --json");
  expect(JSON.parse(keys.slice(keys.lastIndexOf("\n["))).map(({ name, revoked }) => [name, revoked !== null])).toEqual([
    ["ci", true],
    ["lead", false],
  ]);
  skip(
    '"runtimes"',
    "It changes the engine. The one that scripts/engine starts has this runtime, for the suite gvisor.",
  );
});

testPage("docs/operations/reliability.md", async ({ serve, run }) => {
  await serve();
  expect(await run("Idempotency-Key")).toMatch(/^(\d+\n)\1$/);
});

testPage("docs/operations/engines.md", async ({ run, skip, expectShown }) => {
  expectShown(await run("shellyard doctor"), "ok    engine");
  skip("Delegate=", "It changes the machine's systemd.");
});

testPage("docs/operations/platforms.md", async ({ run }) =>
  expect(await run("shellyard doctor")).toContain("ok    sandbox"),
);

testPage("docs/operations/servers.md", async ({ start, take, standIns, api }) => {
  const yard = await Shellyard.embedded();
  onTestFinished(() => yard.close());
  const db = await yard.create({
    image: await seedablePostgresImage(),
    service: true,
    ports: [5432],
    env: { POSTGRES_PASSWORD: "x" },
  });
  const psql = (database, stdin) =>
    db.exec(["psql", "-XAt", "-v", "ON_ERROR_STOP=1", "-h", "127.0.0.1", "-U", "postgres", database], { stdin });
  await psql("postgres", "create role shellyard login password 'PASSWORD'; create database app;");
  expect(await psql("app", take("create schema"))).toMatchObject({ exitCode: 0 });

  standIns["db.internal"] = `127.0.0.1:${(await db.forward(5432)).port}`;
  await start("--database-url");
  await api().client.conversations.create();
  expect((await psql("app", "select count(*) from shellyard.conversations")).stdout).toBe("1\n");
});

testPage("docs/operations/kubernetes.md", async ({ save, skip, write, shell }) => {
  skip("docker push", "It needs a registry. The suite cluster builds the same images, and deploys the same manifests.");
  save("kustomization.yaml", "configMapGenerator");
  write("secrets.env", "SHELLYARD_DATABASE_URL=postgres://db/shellyard\n");
  const kubectl = toolPath("kubectl", "conda", "kubernetes-client");
  const manifests = await shell(`mkdir ../shellyard; cp -r ${resolve("deploy")} ../shellyard; ${kubectl} kustomize`);
  expect(manifests).toContain("image: REGISTRY/shellyard/server:1");
  expect(manifests).toContain("SHELLYARD_IMAGE_PLATFORM: linux/amd64");
});
