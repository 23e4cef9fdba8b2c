import type * as z from "zod";
import type { settingsSchema } from "../../settings/schema.js";

export type EmbeddedSettings = Omit<z.input<typeof settingsSchema>, "host" | "port" | "api_key" | "data_dir">;

/** What an embedded server's process tells its parent, which sends it one message: the settings. */
export type ServerMessage =
  | { type: "progress"; line: string }
  | { type: "started"; baseUrl: string; apiKey: string }
  | { type: "failed"; message: string; code: string };
