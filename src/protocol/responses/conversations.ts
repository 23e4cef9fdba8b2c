import * as z from "zod";
import { metadata } from "../common.js";
import { warning } from "../warnings.js";
import { inputItem } from "./items.js";

const items = z.array(inputItem).max(20);

export const createConversationRequest = z.object({ metadata: metadata.nullish(), items: items.nullish() });
export const updateConversationRequest = z.object({ metadata: metadata.nullable() });
export const addItemsRequest = z.object({ items });

export const conversation = z.object({
  id: z.string(),
  object: z.literal("conversation"),
  created_at: z.int(),
  metadata,
  warnings: z.array(warning).optional(),
});
export type Conversation = z.infer<typeof conversation>;
