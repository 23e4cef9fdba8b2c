import { randomBytes } from "node:crypto";
import { engineCapacity } from "../../app/engine-tasks.js";
import { startServer } from "../../app/server.js";
import type { WarningOptions } from "../warnings.js";
import { makeScratchFolder, removeStaleFolders } from "./scratch-folder.js";
import { type EmbeddedSettings, embeddedSettings } from "./settings.js";

export interface EmbeddedOptions extends WarningOptions {
  /** A server's settings, such as `{ pool_size: 2 }`. */
  settings?: EmbeddedSettings | undefined;
  /** Told of image builds and pulls, which go to stderr if this is absent. */
  onProgress?: ((line: string) => void) | undefined;
}

/** A server that only this process knows of. It keeps no process alive, and ends with this one. */
export async function startEmbedded({ settings = {}, onProgress = toStderr }: EmbeddedOptions) {
  const resolved = embeddedSettings(settings, await engineCapacity());
  const swept = removeStaleFolders();
  const folder = makeScratchFolder();
  const apiKey = randomBytes(32).toString("hex");
  const server = await startServer(
    { ...resolved, host: "127.0.0.1", port: 0, api_key: apiKey, data_dir: folder.path },
    { ephemeral: true, unref: true, onProgress },
  ).catch(async (error) => {
    await folder.remove();
    throw error;
  });

  const close = async () => {
    // Nothing else keeps the process alive while the server winds down.
    const awake = setInterval(() => {}, 60_000);
    try {
      await server.close().finally(folder.remove);
      await swept;
    } finally {
      clearInterval(awake);
    }
  };
  return { baseUrl: server.baseUrl, apiKey, close };
}

const toStderr = (line: string): void => console.error(`shellyard: ${line}`);
