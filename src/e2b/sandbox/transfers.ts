import { posix } from "node:path";
import { pipeline } from "node:stream/promises";
import type { Request } from "express";
import * as z from "zod";
import { decompressed } from "../../http/json-body.js";
import { streamParts } from "../../http/streamed-parts.js";
import { errors } from "../../protocol/errors.js";
import { parse } from "../../protocol/parse.js";
import type { SandboxCall, SandboxRoute } from "../route.js";
import { pathsOf, pathText } from "./filesystem.js";

const METADATA_PREFIX = "x-metadata-";
const MAX_METADATA_LENGTH = 4096;

const transferQuery = z.object({ path: pathText });

export const TRANSFER_ROUTES: SandboxRoute[] = [
  { method: "get", path: "/files", handle: download },
  { method: "post", path: "/files", handle: upload },
];

async function download(call: SandboxCall): Promise<void> {
  const { request, response, signal } = call;
  const { path } = parse(transferQuery, request.query);
  await (await pathsOf(call)).read(path, async (content) => {
    // A signed URL has the console's origin, so a browser must save what a sandbox wrote, and never show it.
    response
      .attachment(posix.basename(path))
      .type("application/octet-stream")
      .setHeader("x-content-type-options", "nosniff");
    await pipeline(content, response, { signal }).catch((error) => Promise.reject(signal.reason ?? error));
  });
}

/** The body is the file, or a form of several, each named by its path. */
async function upload(call: SandboxCall): Promise<object[]> {
  const { request } = call;
  const { path: onlyPath } = parse(transferQuery, request.query);
  const [metadata, paths] = [metadataOf(request), await pathsOf(call)];
  const parts = request.is("multipart")
    ? streamParts(request, "file")
    : [{ filename: "", content: decompressed(request) }];

  const written: object[] = [];
  for await (const { filename, content } of parts) {
    const given = parse(transferQuery, { path: onlyPath || filename }).path;
    if (!given)
      throw errors.invalid("path", "The file has no path. Give one in the query, or as the file's name in the form.");
    const { path, metadata: kept } = await paths.write(given, content, metadata);
    written.push({ name: posix.basename(path), type: "file", path, metadata: kept });
  }
  if (written.length === 0) throw errors.invalid("file", "The form has no part named 'file'. Send each file as one.");
  return written;
}

function metadataOf({ headers }: Request): Record<string, string> {
  const pairs = Object.entries(headers).flatMap(([name, value]) =>
    name.startsWith(METADATA_PREFIX) ? [[name.slice(METADATA_PREFIX.length), String(value)]] : [],
  );
  if (pairs.flat().join("").length > MAX_METADATA_LENGTH)
    throw errors.tooLarge("A file's metadata", `${MAX_METADATA_LENGTH} characters`);
  return Object.fromEntries(pairs);
}
