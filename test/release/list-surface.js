// Prints all that a program can depend on in the build in the current folder, a line for each thing.

import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { tsImport } from "tsx/esm/api";

const library = await import(pathToFileURL(resolve("dist/client/index.js")));
/** For what a program reaches only through the library's values. */
const load = (path) => tsImport(pathToFileURL(resolve("src", path)).href, import.meta.url);

async function* exported() {
  for (const name of Object.keys(library)) yield `export ${name}`;
  for (const [, names] of readFileSync("dist/client/index.d.ts", "utf8").matchAll(/\{(.*)\}/g))
    for (const name of names.split(",")) yield `declared ${name.replace("type ", "").trim()}`;

  const classes = [library.Shellyard, (await load("client/box.ts")).Box, (await load("client/snapshots.ts")).Snapshots];
  for (const owner of classes)
    for (const part of [owner, owner.prototype])
      for (const member of Object.getOwnPropertyNames(part)) yield `member ${owner.name}.${member}`;
}

async function* settings() {
  const defaults = library.loadSettings({ env: {}, flags: { data_dir: "/data" } });
  for (const name of Object.keys((await load("settings/schema.ts")).settingsSchema.shape))
    yield `setting ${name} = ${JSON.stringify(defaults[name])}`;
}

/** The names of a JSON schema's properties, to a few levels. A request's are marked if they can be left out. */
function* fields(schema, prefix, marksOptional, depth = 3) {
  if (!schema || depth === 0) return;
  for (const inner of [...(schema.anyOf ?? []), ...(schema.oneOf ?? []), schema.items])
    yield* fields(inner, prefix, marksOptional, depth);
  for (const [name, inner] of Object.entries(schema.properties ?? {})) {
    yield `${prefix}.${name}`;
    if (marksOptional && !schema.required?.includes(name)) yield `${prefix}.${name} is optional`;
    yield* fields(inner, `${prefix}.${name}`, marksOptional, depth - 1);
  }
}

async function* routes() {
  const data_dir = mkdtempSync(join(tmpdir(), "shellyard-test-"));
  const flags = { data_dir, port: 0, pool_size: 0, api_key: "key", log_level: "silent" };
  const server = await library.startServer(library.loadSettings({ env: {}, flags }));
  const send = (method, path, body) =>
    fetch(new URL(path, server.baseUrl), {
      method,
      headers: {
        authorization: "Bearer key",
        "content-type": "application/json",
        accept: "application/json, text/event-stream",
      },
      body: JSON.stringify(body),
    });
  for (const member of Object.keys(server)) yield `member Server.${member}`;

  for (const [path, operations] of Object.entries((await (await send("GET", "/openapi.json")).json()).paths)) {
    for (const [method, { parameters, requestBody, responses }] of Object.entries(operations)) {
      const route = `route ${method} ${path}`;
      yield route;
      for (const { name } of parameters) yield `${route} parameter ${name}`;
      for (const [type, { schema }] of Object.entries(requestBody?.content ?? {})) {
        yield `${route} takes ${type}`;
        yield* fields(schema, `${route} body`, true);
      }
      yield* fields(responses[200].content["application/json"]?.schema, `${route} reply`, false, 2);
    }
  }
  for (const route of [
    "GET /healthz",
    "GET /readyz",
    "GET /metrics",
    "GET /console/",
    "POST /v1/chat/completions",
    "POST /v1/embeddings",
  ])
    if ((await send(...route.split(" "))).status !== 404) yield `route ${route}`;

  const listing = await (await send("POST", "/mcp", { jsonrpc: "2.0", id: 1, method: "tools/list" })).text();
  for (const { name, inputSchema } of JSON.parse(/^data: (.+)$/m.exec(listing)[1]).result.tools) {
    yield `mcp ${name}`;
    yield* fields(inputSchema, `mcp ${name} input`, true);
  }
  await server.close();
  rmSync(data_dir, { recursive: true });
}

/** Runs the command in this process, since starting it anew for each subcommand would take ten times as long. */
async function helpOf(words) {
  const [{ argv, exit, stdout }, { error }] = [process, console];
  let help = "";
  process.argv = [...argv.slice(0, 2), ...words, "--help"];
  process.exit = () => {
    throw new Error("The help has been printed.");
  };
  console.error = () => {};
  stdout.write = (text) => {
    help += text;
  };
  await import(`${pathToFileURL(resolve("dist/cli/main.js"))}?${words}`);
  delete stdout.write;
  console.error = error;
  Object.assign(process, { argv, exit, exitCode: 0 });
  return help;
}

async function* flags(...words) {
  const path = ["shellyard", ...words].join(" ");
  const help = await helpOf(words);
  const [options, commands = ""] = help.split("\nCommands:\n");
  yield `command ${path}`;
  for (const [, short, long, value] of options.matchAll(/^ {2}(?:(-\w), )?(--[\w-]+)( <)?/gm))
    for (const flag of [short, long]) if (flag) yield `flag ${path} ${flag}${value ? " VALUE" : ""}`;
  for (const [, name] of commands.matchAll(/^ {2}(\w+)/gm)) if (name !== "help") yield* flags(...words, name);
}

const lines = new Set();
for (const part of [exported, settings, routes, flags]) for await (const line of part()) lines.add(line);
console.log([...lines].sort().join("\n"));
