// Bundles the command, the library, and what runs inside sandboxes and in the browser.
import { chmodSync, cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { build } from "esbuild";
import { loadOnUse, PART_ENTRY_POINTS } from "./load-on-use.js";
import { writeTypes } from "./write-types.js";

const FOR_NODE = {
  metafile: true,
  bundle: true,
  platform: "node",
  target: "node20",
  // These have native parts. All but the first are optional, and their packages do without them.
  external: ["libsql", "*.node", "cpu-features", "pg-native"],
};
const AS_CJS = { outdir: "dist", outExtension: { ".js": ".cjs" } };

rmSync("dist", { recursive: true, force: true });
writeTypes(["dist", "dist/cjs"]);

cpSync("src/commands/python", "dist/commands/python", { recursive: true, filter: (path) => !path.endsWith(".ts") });

// One by one, the modules would take seconds to load, and their packages 150 MB to install.
const program = await build({
  ...FOR_NODE,
  entryPoints: {
    "cli/main": "src/cli/main.ts",
    "cli/embedded-server": "src/client/embedded/server-process.ts",
    "client/index": "src/client/index.ts",
    "app/server": "src/app/server.ts",
  },
  outdir: "dist",
  // `packagePath` expects every file to be two folders below the root.
  chunkNames: "chunks/[name]-[hash]",
  splitting: true,
  format: "esm",
  // It is loaded with the first request to a model, and a program that uses it too then shares it.
  external: [...FOR_NODE.external, "openai"],
  plugins: [loadOnUse],
  // The bundled CommonJS packages expect `require` and `__dirname`. They cannot find their own files by `__dirname`, so make a
  // package external before using a feature that reads them, such as dockerode's BuildKit or pino's transports.
  banner: {
    js: 'import { createRequire as makeRequire } from "node:module"; const require = makeRequire(import.meta.url), requireFile = require, __dirname = import.meta.dirname;',
  },
});
chmodSync("dist/cli/main.js", 0o755);
const parts = await build({ ...FOR_NODE, ...AS_CJS, entryPoints: PART_ENTRY_POINTS, minify: true });

// Jest loads only CommonJS by default.
writeFileSync("dist/cjs/package.json", '{ "type": "commonjs" }\n');
const library = await build({
  ...FOR_NODE,
  entryPoints: { index: "src/client/index.ts", "forward-thread": "src/client/ports/forward-thread.ts" },
  outdir: "dist/cjs",
  // `startServer` loads the server's bundle when it is called.
  external: ["../app/server.js"],
  define: { "import.meta.url": "moduleUrl" },
  banner: { js: '"use strict"; const moduleUrl = require("node:url").pathToFileURL(__filename).href;' },
});
writeLicences([program, parts, library], "dist");

await build({
  ...FOR_NODE,
  ...AS_CJS,
  entryPoints: {
    supervisor: "src/supervisor/main.ts",
    "node-proxy": "src/supervisor/network/node-proxy.ts",
    relay: "src/supervisor/relay.ts",
    "pod-setup": "src/supervisor/pod-setup.ts",
    "apply-patch": "src/supervisor/helpers/apply-patch.ts",
    "view-image": "src/supervisor/helpers/view-image.ts",
  },
});

const page = await build({
  metafile: true,
  entryPoints: ["main.tsx", "style.css", "index.html", "icon.svg"].map((name) => `src/console/${name}`),
  loader: { ".html": "copy", ".svg": "copy" },
  outdir: "dist/console",
  bundle: true,
  minify: true,
  // The terminal is most of the code, and is loaded when one is opened.
  splitting: true,
  format: "esm",
  target: "es2022",
});
writeLicences([page], "dist/console");

/** A bundle must carry the licences of the packages in it. */
function writeLicences(builds, outdir) {
  const packages = new Set(
    builds
      .flatMap(({ metafile }) => Object.keys(metafile.inputs))
      .flatMap((path) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? []),
  );
  const notices = [...packages].sort().map((dir) => {
    const { name, version, license } = JSON.parse(readFileSync(`${dir}/package.json`, "utf8"));
    const files = readdirSync(dir).filter((file) => /^(licen[cs]e|notice)/i.test(file));
    return [
      `## ${name} ${version} (${license ?? "see below"})`,
      ...files.map((file) => readFileSync(`${dir}/${file}`)),
    ].join("\n\n");
  });
  writeFileSync(`${outdir}/THIRD-PARTY-LICENSES.txt`, notices.join("\n\n"));
}
