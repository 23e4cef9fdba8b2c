import { z } from "zod";
import { plainText } from "./common.js";

export const TAR_TYPE = "application/x-tar";

export const archiveQuery = z.object({ path: plainText.min(1).max(4096).default(".") });

export const unpackedArchive = z.object({ object: z.literal("container.archive"), path: z.string() });
