import * as z from "zod";
import { objectId, pageOf, pageQuery, plainText } from "./common.js";
import { warning } from "./warnings.js";

export const filePart = z.file().describe("Sent with a file name.");

const purpose = z.enum(["assistants", "batch", "fine-tune", "vision", "user_data", "evals"]);

export const fileFields = z.object({
  purpose,
  "expires_after[anchor]": z.literal("created_at").optional(),
  "expires_after[seconds]": z.coerce.number().int().min(3600).max(2_592_000).optional(),
});
export type FileFields = z.infer<typeof fileFields>;

export const listFilesQuery = pageQuery.extend({
  limit: z.coerce.number().int().min(1).max(10_000).default(10_000),
  purpose: plainText.optional(),
});
export type ListFilesQuery = z.infer<typeof listFilesQuery>;

export const fileObject = z.object({
  id: z.string(),
  object: z.literal("file"),
  bytes: z.int(),
  created_at: z.int(),
  expires_at: z.int().nullable(),
  filename: z.string(),
  purpose: z.string(),
  status: z.literal("processed"),
  status_details: z.null(),
});
export type FileObject = z.infer<typeof fileObject>;

export const copyFileRequest = z.object({ file_id: objectId });

export const containerFile = z.object({
  id: z.string(),
  object: z.literal("container.file"),
  container_id: z.string(),
  path: z.string(),
  bytes: z.int(),
  created_at: z.int(),
  source: z.enum(["user", "assistant"]),
});
export type ContainerFile = z.infer<typeof containerFile>;

export const listContainerFilesQuery = pageQuery.extend({
  // A release ignored it, so a malformed one cannot be an error. It becomes null, which matches nothing.
  path: plainText.max(4096).nullish().catch(null).describe("Only the files in and below this folder of /mnt/data."),
});
export type ListContainerFilesQuery = z.infer<typeof listContainerFilesQuery>;

export const containerFilePage = pageOf(containerFile).extend({ warnings: z.array(warning).optional() });
export type ContainerFilePage = z.infer<typeof containerFilePage>;

export const folderQuery = z.object({
  path: plainText.min(1).max(4096).default("."),
  contains: plainText.max(255).default("").describe("Only the names that contain this, in either case."),
  offset: z.coerce.number().int().nonnegative().default(0),
  limit: z.coerce.number().int().min(1).max(1000).default(100),
});
export type FolderQuery = z.infer<typeof folderQuery>;

export const folderListing = z.object({
  entries: z.array(z.object({ name: z.string(), type: z.enum(["folder", "file", "other"]), bytes: z.number() })),
  /** The number of entries that match, on all pages. */
  total: z.int(),
});

export const folder = folderListing.extend({ object: z.literal("container.folder"), path: z.string() });
export type Folder = z.infer<typeof folder>;
