import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { startNotesServer } from "../mcp/support.js";
import { allowlist, CA_FILE, says, site } from "../security/sites.js";
import { AUTO_SHELL } from "../support/api.js";
import { folderWith } from "../support/folder.js";
import { freePort } from "../support/free-port.js";
import { installation } from "../support/installation.js";
import { shellyard } from "../support/run-program.js";

/** Most tests run the source. These reach, in the built command, each package that it loads only on first use. */

const api = await site("api.test", says("hello"));

test("it calls a remote MCP server", async () => {
  const notes = await startNotesServer();
  onTestFinished(() => notes.close());
  const { client } = await installation("--internal-hosts", notes.host, "--mcp-servers", notes.urlOf("/mcp")).start();
  const tools = [{ type: "mcp", server_label: "notes", server_url: notes.urlOf("/mcp"), allowed_tools: ["add"] }];
  const { output } = await client.responses.create({ model: "literal", input: "true", tools: [...tools, AUTO_SHELL] });
  expect(output[0]).toMatchObject({ type: "mcp_list_tools", tools: [{ name: "add" }] });
});

test("it makes the certificates that a secret needs", async () => {
  const { create, run } = await installation("--internal-hosts", api.internal, "--outbound-ca", CA_FILE).start();
  const id = await create(allowlist([api], [{ domain: api.domain, name: "TOKEN", value: "the-real-value" }]));
  expect((await run(id, `curl -sS -H "X-Key: $TOKEN" ${api.url}`)).stdout).toBe("hello");
  expect(api.requests).toMatchObject([{ "x-key": "the-real-value" }]);
});

test.for([
  ["PostgreSQL", (port) => ({ SHELLYARD_DATABASE_URL: `postgres://127.0.0.1:${port}/none` })],
  ["an engine, with no ssh program", (port) => ({ DOCKER_HOST: `ssh://me@127.0.0.1:${port}`, PATH: "/nonexistent" })],
  ["Kubernetes", (port) => ({ SHELLYARD_RUNTIME: "kubernetes", SHELLYARD_KUBECONFIG: kubeconfigFor(port) })],
])("it tries to connect to %s", async ([name, variablesFor]) => {
  const port = await freePort();
  const env = { SHELLYARD_DATA_DIR: folderWith(), ...variablesFor(port) };
  const { stdout, stderr } = await shellyard(name === "PostgreSQL" ? ["keys", "list"] : ["doctor"], { env });
  expect(stdout + stderr).toContain("ECONNREFUSED");
});

function kubeconfigFor(port) {
  const config = {
    "current-context": "test",
    contexts: [{ name: "test", context: { cluster: "test", user: "test" } }],
    clusters: [{ name: "test", cluster: { server: `https://127.0.0.1:${port}` } }],
    users: [{ name: "test", user: { token: "token" } }],
  };
  return join(folderWith({ config: JSON.stringify(config) }), "config");
}
