import { posix } from "node:path";
import type { McpServer } from "@modelcontextprotocol/server";
import * as z from "zod";
import { WORK_DIR } from "../containers/files/paths.js";
import { fileContent, findEntry, listUnder, writeContent } from "../containers/files/sandbox-files.js";
import { formatSize, plainText } from "../protocol/common.js";
import { ApiError, errors } from "../protocol/errors.js";
import { inMemory, readWhole } from "../uploads/content.js";
import { isBase64, isText } from "../util/bytes.js";
import { answer, structured } from "./answer.js";
import type { Connection } from "./connection.js";
import { containerId } from "./container-tools.js";

/** A result is one JSON message, and is meant for a model. */
const MAX_READ_BYTES = 512 * 1024;
const MAX_LISTED = 1000;

const filePath = plainText.min(1).max(4096).describe(`A path under ${WORK_DIR}, or relative to it.`);
const encoding = z.enum(["utf8", "base64"]);
const entry = z.object({ path: z.string(), bytes: z.int() });

export function addFileTools(server: McpServer, connection: Connection): void {
  const { settings } = connection.caller;
  const open = (id: string, signal: AbortSignal) => connection.deps.containers.open(connection.caller, id, signal);

  server.registerTool(
    "read_file",
    {
      description: `Reads a file of up to ${formatSize(MAX_READ_BYTES)}: as text if it is UTF-8, otherwise as base64.`,
      inputSchema: z.strictObject({ container_id: containerId, path: filePath }),
      outputSchema: entry.extend({ encoding, content: z.string() }),
      annotations: { readOnlyHint: true, openWorldHint: false },
    },
    (request, context) =>
      answer(connection, context, async (signal) => {
        const path = inWorkDir(request.path);
        const container = await open(request.container_id, signal);
        const found = await findEntry(container, path, signal);
        if (!found)
          throw new ApiError(404, "file_not_found", `'${path}' is not a file. list_files shows those that exist.`);
        if (found.bytes > MAX_READ_BYTES) throw tooLargeToRead(path);
        const data = await readWhole(fileContent(container, found, signal));
        const as: z.infer<typeof encoding> = isText(data) ? "utf8" : "base64";
        return structured({ path, bytes: data.length, encoding: as, content: data.toString(as) });
      }),
  );

  server.registerTool(
    "write_file",
    {
      description: "Writes a file, and makes its folders. It replaces a file that is there.",
      inputSchema: z.strictObject({
        container_id: containerId,
        path: filePath,
        content: z.string(),
        encoding: encoding.default("utf8"),
      }),
      outputSchema: entry,
      annotations: { idempotentHint: true, openWorldHint: false },
    },
    (request, context) =>
      answer(connection, context, async (signal) => {
        const path = inWorkDir(request.path);
        if (request.encoding === "base64" && !isBase64(request.content))
          throw errors.invalid("content", "'content' is not base64. For text, leave 'encoding' out.");
        const file = inMemory(posix.basename(path), Buffer.from(request.content, request.encoding));
        if (file.bytes > settings.max_file_size)
          throw errors.tooLarge("The file", formatSize(settings.max_file_size), "max_file_size");
        await writeContent(await open(request.container_id, signal), path, file, signal);
        return structured({ path, bytes: file.bytes });
      }),
  );

  server.registerTool(
    "list_files",
    {
      description: `Lists up to ${MAX_LISTED} of the files in a folder and below it.`,
      inputSchema: z.strictObject({ container_id: containerId, path: filePath.default(WORK_DIR) }),
      outputSchema: z.object({ files: z.array(entry), has_more: z.boolean() }),
      annotations: { readOnlyHint: true, openWorldHint: false },
    },
    (request, context) =>
      answer(connection, context, async (signal) => {
        const container = await open(request.container_id, signal);
        const entries = await listUnder(container, inWorkDir(request.path), MAX_LISTED + 1, signal);
        const files = entries.slice(0, MAX_LISTED).map(({ path, bytes }) => ({ path, bytes }));
        return structured({ files, has_more: entries.length > MAX_LISTED });
      }),
  );
}

/** Gives an early, plain error. The sandbox makes the check that counts, with links followed. */
function inWorkDir(given: string): string {
  const path = posix.resolve(WORK_DIR, given);
  if (`${path}/`.startsWith(`${WORK_DIR}/`)) return path;
  throw errors.invalid("path", `'${path}' is outside ${WORK_DIR}. Use the shell tool for other folders.`);
}

const tooLargeToRead = (path: string) =>
  new ApiError(
    413,
    "too_large",
    `'${path}' is over read_file's limit of ${formatSize(MAX_READ_BYTES)}. Read a part of it with the shell tool.`,
  );
