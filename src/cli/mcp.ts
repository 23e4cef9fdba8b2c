import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { owner } from "../access/caller.js";
import { openApp } from "../app/open.js";
import { serveOverStdio } from "../mcp/stdio.js";
import type { Settings } from "../settings/schema.js";
import { waitForStopSignal } from "./stop-signal.js";

/** A throwaway installation for one MCP client. Stdout is the protocol's; logs go to stderr. */
export async function mcp(given: Settings): Promise<void> {
  if (given.approval === "operator") {
    throw new Error(
      "Over stdio there is no API for an operator to approve through. Pass '--approval client', or run 'shellyard serve' and connect to its /mcp.",
    );
  }
  const stopAsked = waitForStopSignal();
  // A data folder has one owner at a time, and clients start as many of these as they like.
  const settings = { ...given, data_dir: await mkdtemp(join(tmpdir(), "shellyard-mcp-")) };
  try {
    const app = await openApp(settings, { ephemeral: true });
    try {
      await serveOverStdio(app, owner(settings), stopAsked);
    } finally {
      for (const container of app.containers.running) container.end();
      await app.close();
    }
  } finally {
    await rm(settings.data_dir, { recursive: true, force: true });
  }
}
