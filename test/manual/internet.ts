import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll } from "vitest";
import { splice } from "../../src/util/streams.js";
import { CA_FILE, site } from "../security/sites.js";

const POSTGRES_VERSION = JSON.parse(readFileSync("examples/ci-job/package.json", "utf8")).dependencies.postgres;

/** Has a package manager fetch one package into an empty folder. */
function download(program, ...args) {
  const cwd = mkdtempSync(join(tmpdir(), "shellyard-test-"));
  execFileSync(program, args, { cwd });
  const [name] = readdirSync(cwd);
  const content = readFileSync(join(cwd, name));
  rmSync(cwd, { recursive: true });
  return { name, content };
}

const serving = (type, pages) => (request, response) =>
  response.writeHead(request.url in pages ? 200 : 404, { "content-type": type }).end(pages[request.url]);

/**
 * Stand-ins for the hosts that the manual names, on loopback behind a proxy that leads nowhere else. Resolves with the
 * variables that make Shellyard use that proxy.
 */
export async function startInternet() {
  const wheel = download(join(process.cwd(), ".venv/bin/pip"), "download", "--quiet", "--no-deps", "humanize==4.12.3");
  const tarball = download("npm", "pack", "--silent", `postgres@${POSTGRES_VERSION}`);
  const release = {
    name: "postgres",
    version: POSTGRES_VERSION,
    dist: { tarball: "https://registry.npmjs.org/postgres.tgz" },
  };
  const handlers = {
    "pypi.org": serving("text/html", {
      "/simple/humanize/": `<a href="https://files.pythonhosted.org/${wheel.name}">${wheel.name}</a>`,
    }),
    "files.pythonhosted.org": serving("application/zip", { [`/${wheel.name}`]: wheel.content }),
    "registry.npmjs.org": serving("application/json", {
      "/postgres": JSON.stringify({ name: "postgres", "dist-tags": {}, versions: { [POSTGRES_VERSION]: release } }),
      "/postgres.tgz": tarball.content,
    }),
    "api.github.com": ({ headers }, response) =>
      response.end(headers.authorization === "Bearer real-token" ? "signed in" : "refused"),
  };
  const ports = {};
  for (const [host, handle] of Object.entries(handlers)) ports[`${host}:443`] = (await site(host, handle)).port;

  const proxy = createServer().on("connect", ({ url }, socket) => {
    if (!ports[url]) return socket.end("HTTP/1.1 502 No such stand-in\r\n\r\n");
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    splice(socket, connect(ports[url], "127.0.0.1"));
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  afterAll(() => proxy.close());
  return {
    SHELLYARD_OUTBOUND_PROXY: `http://127.0.0.1:${proxy.address().port}`,
    SHELLYARD_OUTBOUND_PROXY_RESOLVES: "true",
    SHELLYARD_OUTBOUND_CA: CA_FILE,
  };
}
