import { setTimeout as sleep } from "node:timers/promises";
import { Command, InvalidArgumentError } from "commander";
import type { Box } from "../../client/box.js";
import { ShellyardError } from "../../client/error.js";
import { messageOf } from "../../util/errors.js";
import { withConnectionFlags } from "../connect.js";
import { parseDuration, repeated } from "../flag-values.js";
import type { ConnectionFlags } from "../given-url.js";
import { localTime, printJson, printTable, say } from "../print.js";
import { findId } from "../short-ids.js";
import { waitForStopSignal } from "../stop-signal.js";
import { CONTAINER_HELP, openBox } from "./open-box.js";

/** The commands that lead to a container's ports. */

interface PreviewFlags extends ConnectionFlags {
  expires?: number;
  revoke?: string;
  json?: boolean;
}

/** A check counts as activity, so the container does not go idle under an open forward. */
const CHECK_EVERY_MS = 15_000;

function parsePort(text: string): number {
  if (/^\d+$/.test(text) && Number(text) >= 1 && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError("Give a port from 1 to 65535.");
}

function parseForward(text: string): { localPort: number; port: number }[] {
  const [local = "", remote = local] = text.split(/:(.*)/s);
  return [{ localPort: local === "" || local === "0" ? 0 : parsePort(local), port: parsePort(remote) }];
}

export const forwardCommand = (): Command =>
  withConnectionFlags(new Command("forward"))
    .argument("<container>", CONTAINER_HELP)
    .argument("<[local:]port...>", "such as 5432, 8080:80, or :80 for any free port", repeated(parseForward))
    .action(async (container: string, forwards: ReturnType<typeof parseForward>, flags: ConnectionFlags) => {
      const box = await openBox(flags, container);
      for (const { localPort, port } of forwards) {
        const onError = (error: unknown) => say(`A connection to port ${port} failed: ${messageOf(error)}`);
        const { host, port: listening } = await box.forward(port, { localPort, onError }).catch((error) => {
          if (error.code !== "port_in_use") throw error;
          throw new Error(
            `Port ${localPort} of this machine cannot be used. Give another, or :${port} for any free one.`,
          );
        });
        console.log(`Forwarding from ${host}:${listening} -> ${port}`);
      }
      const stopAsked = waitForStopSignal();
      await Promise.race([stopAsked, failWhenGone(box, forwards[0]?.port ?? 1)]);
    });

/** A server that is away may come back, and each connection tries it anew. */
async function failWhenGone(box: Box, port: number): Promise<never> {
  for (;;) {
    await sleep(CHECK_EVERY_MS);
    await box.isPortOpen(port).catch((error) => {
      if (error instanceof ShellyardError && [400, 401, 404].includes(error.status ?? 0)) throw error;
    });
  }
}

export const previewCommand = (): Command =>
  withConnectionFlags(new Command("preview"))
    .argument("<container>", CONTAINER_HELP)
    .argument("[port]", "a port on the container's loopback", parsePort)
    .option("--expires <time>", "such as 30m or 48h (default: 24h)", parseDuration)
    .option("--revoke <id>", "end a link")
    .option("--json", "print JSON")
    .action(async (container: string, port: number | undefined, flags: PreviewFlags) => {
      if (port ? flags.revoke : flags.expires) throw new Error("Give a port with --expires, and none with --revoke.");
      const box = await openBox(flags, container);
      await (port ? createPreview(box, port, flags) : managePreviews(box, flags));
    });

async function createPreview(box: Box, port: number, { expires, json }: PreviewFlags): Promise<void> {
  if (!(await box.isPortOpen(port))) say(`Nothing listens on port ${port} yet. The link works once something does.`);
  const preview = await box.preview(port, { expiresInSeconds: expires && Math.ceil(expires / 1000) });
  if (json) printJson(preview);
  else console.log(preview.url);
}

async function managePreviews(box: Box, { revoke, json }: PreviewFlags): Promise<void> {
  const previews = await box.previews();
  if (revoke !== undefined) {
    const ids = previews.map(({ id }) => id);
    return box.revokePreview(findId(ids, revoke, "preview", "Leave out --revoke to list them."));
  }
  if (json) return printJson(previews);
  printTable(
    ["ID", "PORT", "EXPIRES", "URL"],
    previews.map(({ id, port, expires_at, url }) => [id, String(port), localTime(expires_at * 1000), url]),
  );
}
