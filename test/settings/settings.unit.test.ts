import { join } from "node:path";
import { expect, test } from "vitest";
import { loadSettings } from "../../src/settings/load.js";
import { settingsSchema } from "../../src/settings/schema.js";
import { folderWith } from "../support/folder.js";

const load = (content, sources = {}) =>
  loadSettings({ env: {}, file: join(folderWith({ "s.yaml": content }), "s.yaml"), ...sources });

test("nothing is required, and OPENAI_BASE_URL is not read", () => {
  const settings = load("", { env: { OPENAI_BASE_URL: "http://127.0.0.1:1/v1", SHELLYARD_PORT: "" } });
  expect(settings).toEqual(settingsSchema.parse({}));
  expect(settings.upstream_url).toBeUndefined();
});

test("flags win over the environment, which wins over the file", () => {
  const env = { SHELLYARD_POOL_SIZE: "2", SHELLYARD_MAX_STEPS: "2", SHELLYARD_ALLOWED_IMAGES: "a, b" };
  expect(load("port: 1\npool_size: 1\nmax_steps: 1", { env, flags: { max_steps: "3" } })).toMatchObject({
    port: 1,
    pool_size: 2,
    max_steps: 3,
    allowed_images: ["a", "b"],
  });
});

test.for(["512m", "512M", "512 MB", "512MiB", "512Mi", "0.5g", "536870912"])("the size %s is understood", (size) => {
  expect(load(`memory: ${size}`).memory).toBe(512 << 20);
});

test("a file with a byte order mark or other line ends reads like a clean one", () => {
  expect(load("# ours\rport: 1\r").port).toBe(1);
  expect(load("\ufeffport: 1\r\nmodel: m\r\n\r\n")).toEqual(load("port: 1\nmodel: m\n"));
});

test.for([
  ["pool-size: 1", {}, /s\.yaml: unknown setting 'pool-size'\. Did you mean 'pool_size'/],
  ["port: many", {}, /s\.yaml: port: .*number/],
  ["port: 1\nport: 2", {}, /unique at line 2/],
  ["approval:", {}, /'approval' has no value/],
  ["port=1", {}, /'name: value'/],
  ["api_key: 012345", {}, /api_key: .*quotes/],
  [Buffer.from("\ufeffport: 1", "utf16le"), {}, /UTF-8/],
  ["", { env: { SHELLYARD_POOLSIZE: "1" } }, /SHELLYARD_POOLSIZE.*SHELLYARD_POOL_SIZE/],
  ["", { env: { SHELLYARD_UPSTREAM_URL: "localhost:11434" } }, /SHELLYARD_UPSTREAM_URL: expected a URL/],
  ["", { flags: { port: "70000" } }, /--port: /],
])("a mistake is named with its source: %s %j", ([content, sources, message]) => {
  expect(() => load(content, sources)).toThrow(message);
});
