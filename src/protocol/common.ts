import bytes from "bytes";
import * as z from "zod";

/** No program can be given a NUL in an argument or a variable, and the databases cut text at one. */
export const plainText = z.string().refine((text) => !text.includes("\0"), "must not contain a NUL character");

export const objectId = plainText.min(1).max(200);

const SIZE = /^(\d+(?:\.\d+)?)\s*([kmgt]?)i?b?$/i;

export const sizeText = z.string().regex(SIZE, "expected a size such as 512m or 4g");

/** Units are powers of 1024, as Docker's are. */
export const parseSize = (text: string): number => bytes.parse(text.replace(SIZE, "$1$2b")) ?? 0;

export const formatSize = (size: number): string =>
  (bytes.format(size) ?? "").toLowerCase().replace(/(?<=[kmgt])b/, "");

export const metadata = z
  .record(z.string().max(64), z.string().max(512))
  .refine((pairs) => Object.keys(pairs).length <= 16, "at most 16 keys are allowed");

/**
 * For a field that an earlier release ignored, whatever its value. A malformed value cannot become an error, so it is
 * still ignored, and `findMistakenFields` warns of it.
 */
export const lenient = <Field extends z.ZodType>(field: Field) => field.nullish().catch(undefined).optional();

export const pageQuery = z.object({
  limit: z.coerce.number().int().min(1).max(100).default(20),
  order: z.enum(["asc", "desc"]).default("desc"),
  after: objectId.optional(),
});
export type PageQuery = z.infer<typeof pageQuery>;

export const pageOf = <Entry extends z.ZodType>(entry: Entry) =>
  z.object({
    object: z.literal("list"),
    data: z.array(entry),
    first_id: z.string().nullable(),
    last_id: z.string().nullable(),
    has_more: z.boolean(),
  });

export type Page<Entry> = Omit<z.infer<ReturnType<typeof pageOf>>, "data"> & { data: Entry[] };

/** `entries` holds one more than the limit if another page follows. */
export function toPage<Entry extends { id: string }>(entries: Entry[], limit: number): Page<Entry> {
  const data = entries.slice(0, limit);
  const has_more = entries.length > limit;
  return { object: "list", data, first_id: data[0]?.id ?? null, last_id: data.at(-1)?.id ?? null, has_more };
}

export const deletion = z.object({ id: z.string(), object: z.string(), deleted: z.literal(true) });
export type Deletion = z.infer<typeof deletion>;
