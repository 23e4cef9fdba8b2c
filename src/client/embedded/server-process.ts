// An embedded server's process. It lives for as long as its parent holds the IPC channel, and then removes all it made.
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { engineCapacity, removeInstallation } from "../../app/engine-tasks.js";
import { startServer } from "../../app/server.js";
import { codeOf, messageOf } from "../../util/errors.js";
import type { EmbeddedSettings, ServerMessage } from "./messages.js";
import { makeScratchFolder, removeStaleFolders } from "./scratch-folder.js";
import { embeddedSettings } from "./settings.js";

const released = Promise.race(["disconnect", "SIGTERM", "SIGINT", "SIGHUP"].map((event) => once(process, event)));
// The parent may be gone, and with it the reader of this stream and of these messages.
process.stderr.on("error", () => {});
const send = (message: ServerMessage) => new Promise((sent) => process.send?.(message, sent));

async function serve(given: EmbeddedSettings): Promise<void> {
  const settings = embeddedSettings(given, await engineCapacity());
  const swept = removeStaleFolders();
  const folder = makeScratchFolder();
  const apiKey = randomBytes(32).toString("hex");
  try {
    const server = await startServer(
      { ...settings, host: "127.0.0.1", port: 0, api_key: apiKey, data_dir: folder },
      { ephemeral: true, onProgress: (line) => void send({ type: "progress", line }) },
    );
    await send({ type: "started", baseUrl: server.baseUrl, apiKey });
    await released;
    await server.close();
  } finally {
    await removeInstallation(folder);
    await swept;
  }
}

process.once("message", async (settings: EmbeddedSettings) => {
  try {
    await serve(settings);
    process.exit(0);
  } catch (error) {
    if (process.connected)
      await send({ type: "failed", message: messageOf(error), code: String(codeOf(error) ?? "internal_error") });
    else console.error(`shellyard: Cleaning up failed: ${messageOf(error)}`);
    process.exit(1);
  }
});
