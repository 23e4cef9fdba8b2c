import type { Readable } from "node:stream";
import * as z from "zod";
import { MAX_PICTURES_PER_COMMAND } from "../channel/pictures.js";
import { errors } from "../protocol/errors.js";
import { outcome } from "../protocol/exec.js";

/** Nothing that comes out of a sandbox is trusted: each reply has a bound and a schema. */

export const supervisorFailure = z.object({ code: z.string().max(50), message: z.string().max(10_000) });

export const commandEnding = z.object({
  outcome,
  durationMs: z.number().nonnegative(),
  notes: z.array(z.string().max(1000)).max(10),
  pictures: z.array(z.string().max(100)).max(MAX_PICTURES_PER_COMMAND).optional(),
});

const limit = z.number().nullable();
export const supervisorStatus = z.object({
  runningCommands: z.number(),
  limits: z.object({ memoryBytes: limit, cpus: limit, processes: limit }),
  usage: z.object({ memoryBytes: limit, cpuSeconds: limit, processes: limit }).optional(),
});

export const fileEntry = z.object({
  path: z.string().regex(/^\/[^\0]{1,4096}$/),
  bytes: z.int().nonnegative(),
  usedBytes: z.number().nonnegative().optional(),
  modifiedMs: z.number(),
});

const id = z
  .int()
  .nonnegative()
  .max(2 ** 31 - 1);
const word = z.string().regex(/^[^\0]*$/);
export const account = z.object({ name: word, uid: id, gid: id, groups: z.array(id.positive()).max(1000), home: word });

export const imageProgram = z.object({
  entrypoint: z.array(word),
  cmd: z.array(word),
  user: word,
  workDir: word,
  healthcheck: z.array(word).optional(),
});

export const portReach = z.union([z.boolean(), z.literal("loopback")]);

export const serviceOutput = z.object({ start: z.int().nonnegative(), base64: z.base64(), running: z.boolean() });

export const MAX_SMALL_REPLY_BYTES = 1 << 16;

export const brokenReply = () => errors.sandboxFailed("it sent a reply that makes no sense. Create a new container.");

export function parseReply<Schema extends z.ZodType>(chunks: Buffer[], schema: Schema): z.output<Schema> {
  try {
    return schema.parse(JSON.parse(Buffer.concat(chunks).toString()));
  } catch {
    throw brokenReply();
  }
}

export async function readJson<Schema extends z.ZodType>(
  reply: Readable,
  schema: Schema,
  maxBytes = MAX_SMALL_REPLY_BYTES,
): Promise<z.output<Schema>> {
  return parseReply([await readBytes(reply, maxBytes)], schema);
}

export async function readBytes(reply: Readable, maxBytes: number): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of reply as AsyncIterable<Buffer>) {
    size += chunk.length;
    if (size > maxBytes) throw brokenReply();
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
