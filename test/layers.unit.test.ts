import { readdirSync, readFileSync } from "node:fs";
import { posix } from "node:path";
import { expect, test } from "vitest";

/** A folder of `src/` may import only the folders that come after it. */
const LAYERS = `
  cli client console
  app metrics backup
  api mcp e2b http
  responses agent commands approvals mcp-client containers
  models egress uploads access sandbox peers
  store turn-log settings
  protocol channel util
`
  .trim()
  .split(/\s+/);

/** These are programs of their own: one runs in the sandbox, and the other in the browser. */
const BUNDLED = { supervisor: ["channel", "util"], console: ["turn-log", "protocol", "channel", "util"] };

/** The only folders that may import each of these. */
const PRIVATE_TO = {
  "containers/sandbox-handle.ts": ["containers", "commands"],
  "sandbox/sandbox.ts": ["sandbox", "containers", "commands"],
  "sandbox/authorized.ts": ["sandbox", "containers", "commands"],
  dockerode: ["sandbox"],
  "@kubernetes/client-node": ["sandbox"],
  kysely: ["store"],
  pg: ["store"],
  express: ["http", "api", "e2b", "metrics"],
};

const MAX_FILES_IN_A_FOLDER = 29;

const everything = readdirSync("src", { recursive: true }).map(String);
const files = everything.filter((path) => /\.tsx?$/.test(path));
const textOf = (file) => readFileSync(`src/${file}`, "utf8");
const folderOf = (file) => file.split("/")[0];
const resolve = (file, name) => files.find((other) => other.replace(/\.tsx?$/, ".js") === posix.join(file, "..", name));

/** Every import, those of types and those made at run time included. */
const imports = files.flatMap((from) =>
  [...textOf(from).matchAll(/(?:\bfrom |\bimport\(|^import )"([^"]+)"/gm)].map(([, name]) =>
    name.startsWith(".") ? { from, to: resolve(from, name), isOurs: true } : { from, to: name, isOurs: false },
  ),
);

test("every file is in a known folder, and no folder is crowded", () => {
  expect(readdirSync("src").sort()).toEqual([...LAYERS, "supervisor"].sort());
  const siblings = (path) => everything.filter((other) => posix.dirname(other) === path);
  expect(everything.filter((path) => siblings(path).length > MAX_FILES_IN_A_FOLDER)).toEqual([]);
});

test("imports point down the list of layers", () => {
  const below = (folder) => BUNDLED[folder] ?? LAYERS.slice(LAYERS.indexOf(folder)).filter((name) => !BUNDLED[name]);
  const isAllowed = ({ from, to }) => [folderOf(from), ...below(folderOf(from))].includes(folderOf(to));
  expect(imports.filter(({ isOurs }) => isOurs).length).toBeGreaterThan(files.length);
  expect(imports.filter((edge) => edge.isOurs && !isAllowed(edge))).toEqual([]);
});

test("no file imports itself by way of others", () => {
  let edges = imports.filter(({ isOurs }) => isOurs);
  // An import of a file that imports nothing is in no cycle. Whatever cannot be removed that way leads into one.
  for (let count = 0; count !== edges.length; ) {
    count = edges.length;
    const importers = new Set(edges.map(({ from }) => from));
    const imported = new Set(edges.map(({ to }) => to));
    edges = edges.filter(({ from, to }) => importers.has(to) && imported.has(from));
  }
  expect(edges).toEqual([]);
});

test.for(Object.entries(PRIVATE_TO))("%s is imported only by %j", ([target, folders]) => {
  const importers = imports.filter(({ to }) => to === target).map(({ from }) => from);
  expect(importers).not.toEqual([]);
  expect(importers.filter((file) => !folders.includes(folderOf(file)))).toEqual([]);
});

test("the supervisor needs no package", () => {
  const isPackage = ({ to, isOurs }) => !isOurs && !to.startsWith("node:");
  expect(imports.filter((edge) => folderOf(edge.from) === "supervisor" && isPackage(edge))).toEqual([]);
});

test("only a permit marks a request as authorized", () => {
  expect(files.filter((file) => /\bas Authorized\b/.test(textOf(file)))).toEqual(["commands/authorize.ts"]);
});

test("nothing imports a dependency's private names", () => {
  expect(files.filter((file) => /^import [^;]*[{,]\s*_\w[^;]* from "[^.]/m.test(textOf(file)))).toEqual([]);
});
