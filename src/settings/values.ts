import * as z from "zod";
import { parseSize, sizeText } from "../protocol/common.js";

/** Flags and variables arrive as text and the file's values typed, so each kind of value accepts both. */

const fromText = <Schema extends z.ZodType>(schema: Schema) =>
  z.preprocess(
    (value) => (typeof value === "string" && /^[\d_.]+$/.test(value) ? Number(value.replaceAll("_", "")) : value),
    schema,
  );

export const whole = (min: number, max = 2 ** 31 - 1) => fromText(z.int().min(min).max(max));
export const positive = fromText(z.number().positive());
export const text = z.string("expected text: put the value in quotes").trim().min(1);
export const size = z.coerce.string().trim().pipe(sizeText).transform(parseSize);
export const yesOrNo = z.union([z.boolean(), z.stringbool()], "expected true or false");

export const listOf = <Entry extends z.ZodType>(entry: Entry) =>
  z.preprocess(
    (value) => (typeof value === "string" ? value.split(",").map((part) => part.trim()) : value),
    z.array(entry),
  );
