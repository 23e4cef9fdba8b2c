import { spawn } from "node:child_process";
import { rmSync } from "node:fs";
import { afterAll, expect, test } from "vitest";
import { sha256 } from "../../src/util/hash.js";
import { exited } from "../support/api.js";
import { runProgram } from "../support/run-program.js";
import { newDataDir, serverForFile, serverForTest } from "../support/server.js";
import { allowlist, reaching, site } from "./sites.js";

const TOKEN = "the-real-token";
const files = {};
const registry = await site("registry.test", ({ url }, response) => {
  const content = files[url.replace("/./", "/")];
  response
    .writeHead(content ? 200 : 404, { "content-type": url.endsWith("/") ? "text/html" : "application/json" })
    .end(content);
});

const repository = newDataDir();
afterAll(() => rmSync(repository, { recursive: true }));
await runProgram(
  "sh",
  ["-c", "git init -q; echo cloned > f; git add f; git -c user.name=a -c user.email=a@example.com commit -qm one"],
  { cwd: repository },
);
const forge = await site("forge.test", (request, response) => {
  if (request.headers.authorization !== `Basic ${btoa(`bot:${TOKEN}`)}`)
    return response.writeHead(401, { "www-authenticate": "Basic" }).end();
  const isListing = request.method === "GET";
  response.setHeader("content-type", `application/x-git-upload-pack-${isListing ? "advertisement" : "result"}`);
  if (isListing) response.write("001e# service=git-upload-pack\n0000");
  const git = spawn("git", ["upload-pack", "--stateless-rpc", ...(isListing ? ["--advertise-refs"] : []), repository]);
  request.pipe(git.stdin.on("error", () => {}));
  git.stdout.pipe(response);
});

const { create, run } = await serverForFile({ ...reaching(registry, forge), root: "allowed" });
const workshop = await create();
const build = async (script, file) =>
  Buffer.from(
    (await run(workshop, `set -e; cd $(mktemp -d); { ${script}; } >/dev/null; base64 ${file}`)).stdout,
    "base64",
  );

// With a secret the registry's traffic is intercepted, and each tool must trust Shellyard's certificate.
const WAYS = [
  ["a tunnel", allowlist([registry])],
  ["interception", allowlist([registry], [{ domain: registry.domain, name: "TOKEN", value: TOKEN }])],
];

test.for(WAYS)("pip installs through %s", async ([, policy]) => {
  files["/simple/tiny/"] = '<a href="/tiny-1-py3-none-any.whl">tiny-1-py3-none-any.whl</a>';
  files["/tiny-1-py3-none-any.whl"] = await build(
    `echo 'print("from pip")' > tiny.py; d=tiny-1.dist-info; mkdir $d; touch $d/RECORD; printf 'Metadata-Version: 2.1\\nName: tiny\\nVersion: 1\\n' > $d/METADATA
     printf 'Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n' > $d/WHEEL; zip -r w.zip .`,
    "w.zip",
  );
  expect(
    await run(await create(policy), `pip install -q -i ${registry.url}/simple tiny && python -m tiny`),
  ).toMatchObject({ stdout: "from pip\n", stderr: "" });
});

test.for(WAYS)("npm installs through %s", async ([, policy]) => {
  const manifest = { name: "tiny", version: "1.0.0" };
  files["/tiny"] = JSON.stringify({
    name: "tiny",
    "dist-tags": { latest: "1.0.0" },
    versions: { "1.0.0": { ...manifest, dist: { tarball: `${registry.url}/tiny.tgz` } } },
  });
  files["/tiny.tgz"] = await build(
    `mkdir package; echo '${JSON.stringify(manifest)}' > package/package.json; echo 'console.log("from npm")' > package/index.js; tar czf p.tgz package`,
    "p.tgz",
  );
  const command = `npm install --loglevel=error --no-audit --registry ${registry.url} tiny >/dev/null && node -e 'require("tiny")'`;
  expect(await run(await create(policy), command)).toMatchObject({ stdout: "from npm\n", stderr: "" });
});

test("git clones with a secret as its password", async () => {
  const id = await create(allowlist([forge], [{ domain: forge.domain, name: "TOKEN", value: TOKEN }]));
  const { stdout, stderr } = await run(
    id,
    `git clone -q https://bot:$TOKEN@${forge.domain}/repo && cat repo/f repo/.git/config`,
  );
  expect([stdout.split("\n")[0], stderr]).toEqual(["cloned", ""]);
  expect(stdout).not.toContain(TOKEN);
});

test("apt installs in root mode, which the operator must allow", async () => {
  const control = "Package: tiny\nVersion: 1\nArchitecture: all\nMaintainer: none\nDescription: tiny\n";
  files["/tiny.deb"] = await build(
    `mkdir -p p/DEBIAN p/opt; printf '${control}' > p/DEBIAN/control; echo from apt > p/opt/tiny; dpkg-deb --root-owner-group -b p p.deb`,
    "p.deb",
  );
  files["/Packages"] =
    `${control}Filename: tiny.deb\nSize: ${files["/tiny.deb"].length}\nSHA256: ${sha256(files["/tiny.deb"])}\n`;
  const id = await create({ ...allowlist([registry]), user: "root" });
  const install = `rm -f /etc/apt/sources.list.d/*; echo 'deb [trusted=yes] ${registry.url} ./' > /etc/apt/sources.list; apt-get update -qq && apt-get install -qq tiny`;
  expect(await run(id, `{ ${install}; } >&2 && cat /opt/tiny`)).toMatchObject({
    stdout: "from apt\n",
    outcome: exited(0),
  });
  await expect((await serverForTest()).create({ user: "root" })).rejects.toThrow("setting root");
});
