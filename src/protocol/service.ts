import { z } from "zod";
import { objectId, plainText } from "./common.js";

export const port = z.int().min(1).max(65_535);

export const portParams = z.object({ port: z.coerce.number().pipe(port) });

export const portState = z.object({ port, open: z.boolean() });
export type PortState = z.infer<typeof portState>;

/** `command` replaces the image's CMD. */
export const serviceOption = z.union([z.boolean(), z.object({ command: z.array(plainText).max(1000).nullish() })]);

export const serviceState = z.object({ running: z.boolean(), exit_code: z.int().nullable(), logs: z.string() });
export type ServiceState = z.infer<typeof serviceState>;

const link = z.object({
  name: z
    .string()
    .max(253, { abort: true })
    .regex(/^[a-z][\w-]*(\.[\w-]+)*$/i, "a link's name is a host name that starts with a letter, such as db")
    .refine((name) => !/^(localhost|sandbox)$/i.test(name), "that name is the container's own. Choose another"),
  container_id: objectId,
  ports: z.array(port).min(1).max(16),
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
