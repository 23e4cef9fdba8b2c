import { execFile } from "node:child_process";
import { cpSync, existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { cleanEnv } from "../support/server-process.js";

export const CHECKOUT = fileURLToPath(new URL("../..", import.meta.url));

/** `npm run` sets these, and they would point npm back at the checkout. */
export const envOutsideCheckout = Object.fromEntries(
  Object.entries(cleanEnv).filter(([name]) => !/^npm_(package|lifecycle|config_local_prefix)/.test(name)),
);

const run = async (cwd, program, ...args) =>
  (await promisify(execFile)(program, args, { cwd, env: envOutsideCheckout })).stdout;

export async function install(folder, packages, manifest = { type: "module" }) {
  mkdirSync(folder);
  writeFileSync(join(folder, "package.json"), JSON.stringify({ private: true, ...manifest }));
  await run(folder, "npm", "install", "--no-audit", "--no-fund", "--prefer-offline", ...packages);
  return folder;
}

/** The checkout's files as they are now, with no build, as a repository of their own. */
export async function copyCheckout(folder) {
  const files = await run(CHECKOUT, "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard");
  for (const file of files.split("\0"))
    if (file && existsSync(join(CHECKOUT, file))) cpSync(join(CHECKOUT, file), join(folder, file));
  await run(folder, "git", "init", "-q");
  await run(folder, "git", "add", ".");
  await run(folder, "git", "-c", "user.name=test", "-c", "user.email=test@example.test", "commit", "-qm", "All");
  return folder;
}

const { devDependencies } = JSON.parse(readFileSync(join(CHECKOUT, "package.json"), "utf8"));
const NODE_TYPES = `@types/node@${devDependencies["@types/node"]}`;

export const installFromGit = (source, folder) => install(folder, [`git+${pathToFileURL(source)}`, NODE_TYPES]);

export const installFromTarball = async (source, folder) => install(folder, [await packTarball(source), NODE_TYPES]);

export async function packTarball(source) {
  symlinkSync(join(CHECKOUT, "node_modules"), join(source, "node_modules"));
  const tarball = (await run(source, "npm", "pack", "--silent")).trim().split("\n").at(-1);
  return join(source, tarball);
}

/** The folder that holds this version of Node. */
export async function installNode(major, folder) {
  if (process.versions.node.startsWith(`${major}.`)) return join(process.execPath, "..");
  return join(await install(folder, [`node@${major}`]), "node_modules/node/bin");
}
