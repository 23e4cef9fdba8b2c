import * as z from "zod";
import { plainText } from "./common.js";

const TEN_YEARS_SECONDS = 315_360_000;

const name = plainText.max(256);

export const createSnapshotRequest = z.object({
  name: name.nullish(),
  expires_after: z.object({ seconds: z.int().positive().max(TEN_YEARS_SECONDS) }).nullish(),
});
export type CreateSnapshotRequest = z.infer<typeof createSnapshotRequest>;

export const importSnapshotQuery = z.object({ name: name.optional() });

export const snapshot = z.object({
  id: z.string(),
  object: z.literal("snapshot"),
  name: z.string().nullable(),
  bytes: z.int(),
  created_at: z.int(),
  expires_at: z.int().nullable(),
});
export type Snapshot = z.infer<typeof snapshot>;
