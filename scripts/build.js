// Compiles the library, and bundles the command and what runs inside sandboxes and in the browser.
import { execSync } from "node:child_process";
import { chmodSync, cpSync, rmSync } from "node:fs";
import { build } from "esbuild";

rmSync("dist", { recursive: true, force: true });
execSync("npx tsc --noEmit false --noCheck --declaration", { stdio: "inherit" });

cpSync("src/commands/python", "dist/commands/python", { recursive: true, filter: (path) => !path.endsWith(".ts") });

// Most of the command's start would otherwise go on finding and reading some 1,500 modules.
rmSync("dist/cli", { recursive: true });
await build({
  entryPoints: ["src/cli/main.ts"],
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
  // The bundled CommonJS packages expect these two names.
  banner: {
    js: 'import { createRequire as makeRequire } from "node:module"; const require = makeRequire(import.meta.url), __dirname = import.meta.dirname;',
  },
});
chmodSync("dist/cli/main.js", 0o755);

await build({
  entryPoints: {
    supervisor: "src/supervisor/main.ts",
    "node-proxy": "src/supervisor/network/node-proxy.ts",
    relay: "src/supervisor/relay.ts",
    "pod-setup": "src/supervisor/pod-setup.ts",
  },
  outdir: "dist",
  outExtension: { ".js": ".cjs" },
  bundle: true,
  platform: "node",
  target: "node20",
});

await build({
  entryPoints: ["main.tsx", "style.css", "index.html", "icon.svg"].map((name) => `src/console/${name}`),
  loader: { ".html": "copy", ".svg": "copy" },
  outdir: "dist/console",
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2022",
});
