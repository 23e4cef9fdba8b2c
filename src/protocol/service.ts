import * as z from "zod";
import { lenient, objectId, plainText } from "./common.js";
import { warning } from "./warnings.js";

export const port = z.int().min(1).max(65_535);

export const portParams = z.object({ port: z.coerce.number().pipe(port) });

export const portState = z.object({ port, open: z.boolean(), warnings: z.array(warning).optional() });
export type PortState = z.infer<typeof portState>;

/** `command` replaces the image's CMD. `snapshot_id` names a tar that is unpacked at `/` before the service starts. */
export const serviceOption = z.union([
  z.boolean(),
  z.object({ command: z.array(plainText).max(1000).nullish(), snapshot_id: lenient(objectId) }),
]);

export const serviceState = z.object({
  running: z.boolean(),
  exit_code: z.int().nullable(),
  has_daemon: z.boolean().optional(),
  logs: z.string(),
});
export type ServiceState = z.infer<typeof serviceState>;

export const serviceLogsQuery = z.object({ after: z.coerce.number().int().nonnegative().default(0) });

export const serviceLogs = z.object({
  base64: z.string(),
  /** The `after` of the next request. */
  next: z.int(),
  /** The bytes between `after` and these that were no longer kept. */
  dropped: z.int(),
  running: z.boolean(),
});
export type ServiceLogs = z.infer<typeof serviceLogs>;

/** A port is reached under its own number, or under another, as in "5433:5432". */
export function parseLinkPort(given: number | string): { port: number; targetPort: number } {
  const [port = 0, targetPort = port] = String(given).split(":").map(Number);
  return { port, targetPort };
}

const portPair = z
  .string()
  .regex(/^\d+:\d+$/, 'expected a port, or two as in "5433:5432"')
  .refine(
    (text) => Object.values(parseLinkPort(text)).every((each) => port.safeParse(each).success),
    "a port is from 1 to 65535",
  );

const link = z.object({
  name: z
    .string()
    .max(253, { abort: true })
    .regex(/^[a-z][\w-]*(\.[\w-]+)*$/i, "a link's name is a host name that starts with a letter, such as db")
    .refine((name) => !/^(localhost|sandbox)$/i.test(name), "that name is the container's own. Choose another"),
  container_id: objectId,
  ports: z
    .array(z.union([port, portPair]))
    .min(1)
    .max(16),
});
export type ContainerLink = z.infer<typeof link>;

/** On the channel one byte names a linked port, so there are at most 16 times 16. */
export const linksOption = z
  .array(link)
  .max(16)
  .refine(
    (links) => new Set(links.map(({ name }) => name.toLowerCase())).size === links.length,
    "each link needs a name of its own",
  );
