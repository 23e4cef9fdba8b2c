import * as z from "zod";
import { ShellyardError } from "./error.js";

const PREFIX = "shellyard-box.";

const boxAddress = z.object({
  baseUrl: z.string(),
  apiKey: z.string(),
  id: z.string(),
  ports: z.array(z.number()).readonly(),
  isService: z.boolean(),
});

/** All that another process needs in order to use a box. */
export type BoxAddress = z.infer<typeof boxAddress>;

/** The text is safe in a variable, a file or a command line. */
export const toHandle = (address: BoxAddress): string =>
  PREFIX + Buffer.from(JSON.stringify(address)).toString("base64url");

export function parseHandle(handle: string): BoxAddress {
  try {
    return boxAddress.parse(JSON.parse(Buffer.from(handle.slice(PREFIX.length), "base64url").toString()));
  } catch {
    throw new ShellyardError(
      "This is no box's handle. Pass the text of box.handle, and check that it was set.",
      "invalid_option",
    );
  }
}
