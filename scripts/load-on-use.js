// An esbuild plugin. Some packages load large parts of themselves that Shellyard seldom or never uses, which made up a
// third of a server's start. Each of those goes into a file of its own, which is read when it is first called.
import { createRequire } from "node:module";

/** `exports` names the functions that the part exports, unless it is one itself. */
const PARTS = [
  { name: "ssh", importer: "docker-modem/lib/modem.js", path: "./ssh" },
  { name: "buildkit-session", importer: "dockerode/lib/docker.js", path: "./session" },
  { name: "buildkit-progress", importer: "dockerode/lib/docker.js", path: "./buildkit", exports: ["followProgress"] },
  {
    name: "body-parser",
    importer: "express/lib/express.js",
    path: "body-parser",
    exports: ["json", "raw", "text", "urlencoded"],
  },
];

const fileOf = ({ importer }) => new URL(`../node_modules/${importer}`, import.meta.url);

/** The parts, as entry points. They must be built as CommonJS, with the extension `.cjs`, into `dist/`. */
export const PART_ENTRY_POINTS = Object.fromEntries(
  PARTS.map((part) => [`chunks/${part.name}`, createRequire(fileOf(part)).resolve(part.path)]),
);

export const loadOnUse = {
  name: "load-on-use",
  setup(build) {
    build.onResolve({ filter: /^(\.\/(ssh|session|buildkit)|body-parser)$/ }, ({ importer, path }) => {
      const part = PARTS.find((part) => part.path === path && importer.replaceAll("\\", "/").endsWith(part.importer));
      return part && { path: part.name, namespace: "part", pluginData: part };
    });
    build.onLoad({ filter: /./, namespace: "part" }, ({ pluginData: { name, exports } }) => {
      // Esbuild would bundle a plain `require`. The other name comes from the banner in build.js.
      const load = `requireFile("../chunks/${name}.cjs")`;
      const functions = exports?.map((each) => `exports.${each} = (...args) => ${load}.${each}(...args);`);
      return { contents: functions?.join("\n") ?? `module.exports = (...args) => ${load}(...args);` };
    });
  },
};
