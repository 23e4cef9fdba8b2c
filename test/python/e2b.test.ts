import { expect, test, vi } from "vitest";
import { e2bAt } from "../support/e2b.js";
import { serverForFile } from "../support/server.js";
import { runPython } from "./run-python.js";

const server = await serverForFile();

test.for(["sync", "async"])("E2B's %s Python client works by its three variables", async (client) => {
  const { apiUrl, apiKey } = e2bAt(server);
  for (const [name, value] of Object.entries({ API_URL: apiUrl, SANDBOX_URL: apiUrl, API_KEY: apiKey }))
    vi.stubEnv(`E2B_${name}`, value);
  const matching = (pattern) => expect.stringMatching(pattern);
  expect(JSON.parse(await runPython(server, ["test/python/e2b_tour.py", client]))).toEqual({
    output: "user /home/user b\n",
    exit: matching(/^CommandExitException: .*code 3/),
    timeout: matching(/^TimeoutException/),
    listed: [true],
    stdin: "fed",
    killed: [true, false],
    terminal: true,
    git: true,
    events: ["create", "write"],
    moved: ["/home/user/tree/b", 2, "user", { kind: "note" }],
    bytes: [0, 255],
    entries: ["é"],
    missing: matching(/^FileNotFoundException/),
    cell: ["hi\n", ["png"], ["html"]],
    error: "NameError",
    contexts: 1,
    info: "code-interpreter-v1",
    metrics: [2 ** 30],
    memory: matching(/^SandboxException: .*no memory snapshots/),
    paused: [false, "paused"],
    copies: ["text", "text", "text"],
    snapshots: [1, true],
    host: "80-ID.localhost",
    ended: [true, true, true, false],
    gone: matching(/^SandboxNotRunningException/),
    volume: matching(/^VolumeException: .*no volumes/),
  });
});
