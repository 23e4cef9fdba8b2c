import * as z from "zod";
import { plainText } from "./common.js";
import { containerUser } from "./containers.js";

export const TAR_TYPE = "application/x-tar";

export const archiveQuery = z.object({ path: plainText.min(1).max(4096).default("."), user: containerUser.optional() });

export const unpackedArchive = z.object({ object: z.literal("container.archive"), path: z.string() });
