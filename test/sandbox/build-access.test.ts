import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { pack } from "tar-stream";
import { expect, onTestFinished, test, vi } from "vitest";
import { buildContext } from "../../src/sandbox/build-context.js";
import { findBuildAccess } from "../../src/sandbox/docker/build-access.js";
import { resolveEndpoint } from "../../src/sandbox/docker/endpoint.js";
import { Engine } from "../../src/sandbox/docker/engine.js";
import { busyboxLayer } from "../support/busybox-image.js";
import { folderWith } from "../support/folder.js";
import { startRegistry } from "../support/registry.js";
import { serverForTest } from "../support/server.js";

const engine = new Engine(resolveEndpoint(process.env));

function configure(config, variables = {}) {
  vi.stubEnv("DOCKER_CONFIG", folderWith({ "config.json": JSON.stringify(config) }));
  for (const name of ["http_proxy", "https_proxy", "no_proxy"].flatMap((each) => [each, each.toUpperCase()]))
    vi.stubEnv(name, variables[name]);
}

/** Resolves with the engine's progress, and removes the image after the test. */
async function build(dockerfile, options = {}) {
  const context = pack();
  context.entry({ name: "Dockerfile" }, dockerfile);
  context.finalize();
  const t = `shellyard-test/built:${Date.now()}`;
  onTestFinished(() =>
    engine.docker
      .getImage(t)
      .remove({ force: true })
      .catch(() => {}),
  );
  const archive = Readable.from(context, { objectMode: false });
  return text(
    await engine.docker.buildImage(archive, { networkmode: "none", ...options, t, forcerm: true, nocache: true }),
  );
}

test("a build has the Docker CLI's login and proxy", async () => {
  const { host } = await startRegistry(await busyboxLayer({ files: { built: "" } }), "me:password");
  const base = `${host}/private`;
  onTestFinished(() =>
    engine.docker
      .getImage(base)
      .remove({ force: true })
      .catch(() => {}),
  );
  configure({
    auths: { [host]: { auth: btoa("me:password") } },
    proxies: { default: { httpProxy: "http://proxy.test:3128", noProxy: "corp.test" } },
  });
  const { options } = await findBuildAccess(engine, base, {}, () => {});
  expect(await build(`FROM ${base}\nRUN echo "seen $http_proxy $NO_PROXY"`, options)).toContain(
    "seen http://proxy.test:3128 corp.test",
  );
  expect(buildContext("shellyard/base").base).toBe("node:22-bookworm-slim");
});

test.for([
  [
    "the engine's own entry",
    { proxies: { default: { httpsProxy: "a" }, [engine.host]: { httpsProxy: "b" } } },
    {},
    "b",
  ],
  ["outbound_proxy", {}, { outbound_proxy: "http://setting.test" }, "http://setting.test"],
  ["the variable", {}, {}, "http://variable.test"],
  [
    "none that is on the host's loopback",
    {},
    { outbound_proxy: "http://127.0.0.1:7890", build_network: "default" },
    undefined,
  ],
  [
    "one on loopback, in the host's network",
    {},
    { outbound_proxy: "http://localhost", build_network: "host" },
    "http://localhost",
  ],
])("the proxy is %s", async ([, config, settings, proxy]) => {
  configure(config, { HTTPS_PROXY: "http://variable.test" });
  expect((await findBuildAccess(engine, undefined, settings, () => {})).options.buildargs.https_proxy).toBe(proxy);
});

test("a user's Dockerfile can start from shellyard/base", async () => {
  await (await serverForTest()).create();
  expect(await build("FROM shellyard/base\nRUN whoami && rg --version")).toMatch(/oai.*ripgrep.*Successfully built/s);
});
