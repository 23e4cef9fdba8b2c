import { readdirSync, rmSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { toFile } from "openai";
import { expect, onTestFinished } from "vitest";
import yauzl from "yauzl";
import { ZipFile } from "yazl";
import { openStore } from "../../src/store/store.js";
import { API_KEY } from "./api.js";
import { newDataDir } from "./server.js";

export const fileOf = (name, content = "content") => toFile(Buffer.from(content), name);

export const upload = async (client, name, content?, fields = {}) =>
  client.files.create({ file: await fileOf(name, content), purpose: "user_data", ...fields });

export const bytesOf = async (download) => Buffer.from(await (await download).arrayBuffer());

export const blobsIn = (dataDir) => readdirSync(join(dataDir, "blobs"));

export const refusal = (status, message) => ({ status, message: expect.stringContaining(message) });

export const manifest = (name = "demo", description = "Says hello.") =>
  `---\nname: ${name}\ndescription: ${description}\n---\n\nRun hello.sh.\n`;

/** An entry is its content, or `[content, mode]`. */
export function zipOf(entries) {
  const zip = new ZipFile();
  for (const [path, entry] of Object.entries(entries)) {
    const [content, mode = 0o100644] = Array.isArray(entry) ? entry : [entry];
    zip.addBuffer(Buffer.from(content), path, { mode });
  }
  zip.end();
  return buffer(zip.outputStream);
}

/** Writes into a zip what no library would. Both texts have the same length. */
export const patched = (zip, from, to) => Buffer.from(zip.toString("latin1").replaceAll(from, to), "latin1");

/** Lets a test change each record of a zip's central directory. */
export function editRecords(zip, edit) {
  for (let at = zip.indexOf("PK\x01\x02"); at >= 0; at = zip.indexOf("PK\x01\x02", at + 1)) edit(zip.subarray(at));
  return zip;
}

export async function unzip(bytes) {
  const zip = await yauzl.fromBufferPromise(bytes);
  const files = {};
  for await (const entry of zip.eachEntry())
    files[entry.fileName] = String(await buffer(await zip.openReadStreamPromise(entry)));
  return files;
}

export const FORM_END = "\r\n--edge--\r\n";

/** A multipart request whose file has begun. The test sends the rest, or does not. */
export function beginUpload(url, headers = {}) {
  const sending = request(url, {
    method: "POST",
    headers: { authorization: `Bearer ${API_KEY}`, "content-type": "multipart/form-data; boundary=edge", ...headers },
  });
  const answer = new Promise((resolve) => sending.on("response", resolve).on("error", resolve));
  sending.write('--edge\r\nContent-Disposition: form-data; name="purpose"\r\n\r\nuser_data\r\n');
  sending.write('--edge\r\nContent-Disposition: form-data; name="file"; filename="data.bin"\r\n\r\n');
  return { sending, answer };
}

/** All that the upstream was told in one request. */
export const promptOf = ({ body }) =>
  body.messages
    .flatMap(({ content }) => (Array.isArray(content) ? content.map(({ text }) => text) : content))
    .join("\n");

export const citationsOf = (response) => response.output.at(-1).content[0].annotations;

/** A store with no server, for what one API key cannot show. */
export async function withStore() {
  const dir = newDataDir();
  const store = await openStore(dir);
  onTestFinished(() => store.close().then(() => rmSync(dir, { recursive: true })));
  const draftOf = async (filename) => ({ ...(await store.blobs.draft(Readable.from([filename]))), filename });
  return { store, dir, draftOf };
}
