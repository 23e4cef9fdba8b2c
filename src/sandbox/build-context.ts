import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { pack } from "tar-stream";
import { packagePath } from "../util/package-path.js";

const BUNDLES = ["supervisor.cjs", "node-proxy.cjs", "relay.cjs", "pod-setup.cjs", "apply-patch.cjs", "view-image.cjs"];

export type Platform = "linux/amd64" | "linux/arm64";

export const architectureOf = (platform: Platform): string => platform.slice("linux/".length);

export interface BuildContext {
  /** Named by content, so that a change makes a new image and never replaces one in use. */
  tag: string;
  /** The `shellyard/*` image that this one starts from. */
  parent?: { image: string; tag: string };
  /** Any other image that it starts from. */
  base?: string | undefined;
  /** The certificates are no part of the tag, since they only let the build reach its packages. */
  archive(certificates: string): Readable;
}

/** A copy of the project with Windows' line ends gives the same images, under the same tags. */
const readText = (path: string): string => readFileSync(path, "utf8").replaceAll("\r\n", "\n");

/** The recipe of a `shellyard/*` image, from `sandbox-images/`. Without a platform it is for the engine's own. */
export function buildContext(image: string, platform?: Platform): BuildContext | undefined {
  const name = /^shellyard\/([a-z]+)$/.exec(image)?.[1];
  const dir = packagePath(`sandbox-images/${name}`);
  if (!name || !existsSync(dir)) return undefined;

  const files = new Map(
    readdirSync(dir)
      .sort()
      .map((file) => [file, readText(join(dir, file))]),
  );
  for (const bundle of name === "tools" ? BUNDLES : []) files.set(bundle, readText(packagePath(`dist/${bundle}`)));
  const dockerfile = String(files.get("Dockerfile"));
  const parentImage = /^ARG PARENT=(\S+)/m.exec(dockerfile)?.[1];
  const parentTag = parentImage && buildContext(parentImage, platform)?.tag;

  const hash = createHash("sha256").update(parentTag ?? "");
  for (const [file, content] of files) hash.update(`${file}\0${Buffer.byteLength(content)}\0`).update(content);

  return {
    tag: `${image}:${hash.digest("hex").slice(0, 16)}${platform ? `-${architectureOf(platform)}` : ""}`,
    ...(parentImage && parentTag && { parent: { image: parentImage, tag: parentTag } }),
    base: /^FROM (\w\S*)/m.exec(dockerfile)?.[1],
    archive(certificates) {
      const archive = pack();
      archive.entry({ name: "extra.pem", mtime: new Date(0) }, certificates);
      for (const [file, content] of files) archive.entry({ name: file, mtime: new Date(0) }, content);
      archive.finalize();
      return Readable.from(archive, { objectMode: false });
    },
  };
}

export const inRegistry = (registry: string | undefined, tag: string): string =>
  registry ? `${registry.replace(/\/+$/, "")}/${tag}` : tag;
