import { onTestFinished } from "vitest";
import { installation } from "../support/installation.js";
import { startScriptedUpstream } from "../support/scripted-upstream.js";
import { CAPPED_HEAP } from "../support/server-process.js";

export async function cappedServer(...flags) {
  const upstream = await startScriptedUpstream();
  onTestFinished(upstream.close);
  const { start, dataDir } = installation("--upstream-url", upstream.url, "--context-window", "128000", ...flags);
  return { ...(await start([], CAPPED_HEAP)), upstream, dataDir, restart: () => start([], CAPPED_HEAP) };
}
