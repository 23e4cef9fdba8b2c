// Compiles the server, and bundles what runs inside sandboxes and in the browser.
import { execSync } from "node:child_process";
import { chmodSync, cpSync } from "node:fs";
import { build } from "esbuild";

execSync("npx tsc --noEmit false --noCheck --declaration", { stdio: "inherit" });
chmodSync("dist/cli/main.js", 0o755);
cpSync("src/commands/python", "dist/commands/python", { recursive: true, filter: (path) => !path.endsWith(".ts") });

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
