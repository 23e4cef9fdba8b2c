import * as z from "zod";

const MAX_TOKENS = 1e9;

/** A count in an upstream's usage. Some send it as text. One that cannot be true is dropped, and is then estimated. */
export const tokenCount = z.coerce.number().min(0).max(MAX_TOKENS).transform(Math.round).nullish().catch(undefined);
