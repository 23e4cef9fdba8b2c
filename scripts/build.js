// Compiles the library, and bundles the command and what runs inside sandboxes and in the browser.
import { execSync } from "node:child_process";
import { chmodSync, cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

rmSync("dist", { recursive: true, force: true });
execSync("npx tsc --noEmit false --noCheck --declaration", { stdio: "inherit" });

cpSync("src/commands/python", "dist/commands/python", { recursive: true, filter: (path) => !path.endsWith(".ts") });

// Most of the command's start would otherwise go on finding and reading some 1,500 modules.
rmSync("dist/cli", { recursive: true });
const { metafile } = await build({
  entryPoints: { main: "src/cli/main.ts", "embedded-server": "src/client/embedded/server-process.ts" },
  metafile: true,
  outdir: "dist/cli",
  bundle: true,
  splitting: true,
  platform: "node",
  format: "esm",
  target: "node20",
  // These have native parts, or are large and loaded only by those who need them.
  external: [
    "libsql",
    "*.node",
    "cpu-features",
    "@kubernetes/client-node",
    "@peculiar/x509",
    "reflect-metadata",
    "pg",
    "undici",
  ],
  // The bundled CommonJS packages expect these two names. They cannot find their own files by `__dirname`, so make a
  // package external before using a feature that reads them, such as dockerode's BuildKit or pino's transports.
  banner: {
    js: 'import { createRequire as makeRequire } from "node:module"; const require = makeRequire(import.meta.url), __dirname = import.meta.dirname;',
  },
});
chmodSync("dist/cli/main.js", 0o755);
writeLicences(metafile, "dist/cli");

// Jest loads only CommonJS by default, and some of the library's dependencies are ES modules, so they are bundled in.
for (const path of readdirSync("dist", { recursive: true }))
  if (path.endsWith(".d.ts")) cpSync(`dist/${path}`, `dist/cjs/${path}`);
writeFileSync("dist/cjs/package.json", '{ "type": "commonjs" }\n');
const library = await build({
  entryPoints: { index: "src/client/index.ts", "forward-thread": "src/client/ports/forward-thread.ts" },
  metafile: true,
  outdir: "dist/cjs",
  bundle: true,
  platform: "node",
  target: "node20",
  // `startServer` loads the server's own modules when it is called.
  external: ["../app/server.js"],
  define: { "import.meta.url": "moduleUrl" },
  banner: { js: '"use strict"; const moduleUrl = require("node:url").pathToFileURL(__filename).href;' },
});
writeLicences(library.metafile, "dist/cjs");

await build({
  entryPoints: {
    supervisor: "src/supervisor/main.ts",
    "node-proxy": "src/supervisor/network/node-proxy.ts",
    relay: "src/supervisor/relay.ts",
    "pod-setup": "src/supervisor/pod-setup.ts",
    "apply-patch": "src/supervisor/helpers/apply-patch.ts",
    "view-image": "src/supervisor/helpers/view-image.ts",
  },
  outdir: "dist",
  outExtension: { ".js": ".cjs" },
  bundle: true,
  platform: "node",
  target: "node20",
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
writeLicences(page.metafile, "dist/console");

/** A bundle must carry the licences of the packages in it. */
function writeLicences({ inputs }, outdir) {
  const packages = new Set(
    Object.keys(inputs).flatMap((path) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? []),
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
