import { createHash } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { gzipSync } from "node:zlib";
import { onTestFinished } from "vitest";

const digestOf = (bytes) => `sha256:${createHash("sha256").update(bytes).digest("hex")}`;
const MANIFEST_TYPE = "application/vnd.docker.distribution.manifest.v2+json";

/** A registry on loopback that serves one image, under any name, to those who log in. */
export async function startRegistry(layer, login) {
  const blobs = new Map();
  const blob = (mediaType, bytes) => {
    blobs.set(digestOf(bytes), bytes);
    return { mediaType, size: bytes.length, digest: digestOf(bytes) };
  };
  const architecture = process.arch === "x64" ? "amd64" : process.arch;
  const config = { architecture, os: "linux", config: {}, rootfs: { type: "layers", diff_ids: [digestOf(layer)] } };
  const manifest = JSON.stringify({
    schemaVersion: 2,
    mediaType: MANIFEST_TYPE,
    config: blob("application/vnd.docker.container.image.v1+json", Buffer.from(JSON.stringify(config))),
    layers: [blob("application/vnd.docker.image.rootfs.diff.tar.gzip", gzipSync(layer))],
  });

  const paths = [];
  const server = createServer(({ url, headers }, response) => {
    if (headers.authorization !== `Basic ${btoa(login)}`)
      return response.writeHead(401, { "www-authenticate": 'Basic realm="test"' }).end();
    paths.push(url);
    const body = url.includes("/manifests/") ? manifest : (blobs.get(url.split("/").at(-1)) ?? "{}");
    const about = {
      "content-type": MANIFEST_TYPE,
      "content-length": body.length,
      "docker-content-digest": digestOf(body),
    };
    response.writeHead(200, about).end(body);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return { host: `127.0.0.1:${server.address().port}`, paths };
}
