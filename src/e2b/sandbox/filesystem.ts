import * as z from "zod";
import { ContainerPaths } from "../../containers/files/container-paths.js";
import { plainText } from "../../protocol/common.js";
import type { SandboxCall, SandboxRoute } from "../route.js";
import { openStream, userOf } from "./connect.js";
import { toEntryInfo, toFilesystemEvent } from "./entries.js";

const WATCH_WAIT_MS = 20_000;

export const pathText = plainText.max(4096).default("");
const pathRequest = z.object({ path: pathText });
const watchRequest = pathRequest.extend({
  recursive: z.boolean().default(false),
  includeEntry: z.boolean().default(false),
});
const watcherRequest = z.object({ watcherId: plainText.max(100) });

export const pathsOf = ({ caller, container, request, signal }: SandboxCall): Promise<ContainerPaths> =>
  ContainerPaths.open({ container, settings: caller.settings, signal }, userOf(request));

const rpc = <Body>(
  method: string,
  schema: z.ZodType<Body>,
  handle: (paths: ContainerPaths, body: Body, call: SandboxCall) => Promise<unknown>,
): SandboxRoute => ({
  method: "post",
  path: `/filesystem.Filesystem/${method}`,
  handle: async (call) => handle(await pathsOf(call), await call.readBody(schema), call),
});

export const FILESYSTEM_ROUTES: SandboxRoute[] = [
  rpc("Stat", pathRequest, async (paths, { path }) => ({ entry: toEntryInfo(await paths.stat(path)) })),
  rpc("MakeDir", pathRequest, async (paths, { path }) => ({ entry: toEntryInfo(await paths.makeFolder(path)) })),
  rpc("Move", z.object({ source: pathText, destination: pathText }), async (paths, { source, destination }) => ({
    entry: toEntryInfo(await paths.move(source, destination)),
  })),
  rpc("ListDir", pathRequest.extend({ depth: z.int().nonnegative().default(1) }), async (paths, { path, depth }) => ({
    entries: (await paths.list(path, depth)).map(toEntryInfo),
  })),
  // An empty path would mean the whole home folder.
  rpc("Remove", z.object({ path: plainText.min(1).max(4096) }), (paths, { path }) =>
    paths.remove(path).then(() => ({})),
  ),
  rpc("WatchDir", watchRequest, streamEvents),
  rpc("CreateWatcher", watchRequest, async (paths, body) => ({ watcherId: await watch(paths, body) })),
  rpc("GetWatcherEvents", watcherRequest, async (paths, { watcherId }) => ({
    events: (await paths.readWatcher(watcherId, 0)).map(toFilesystemEvent),
  })),
  rpc("RemoveWatcher", watcherRequest, (paths, { watcherId }) => paths.stopWatcher(watcherId).then(() => ({}))),
];

const watch = (paths: ContainerPaths, { path, recursive, includeEntry }: z.infer<typeof watchRequest>) =>
  paths.watch(path, { isRecursive: recursive, includesEntry: includeEntry });

/** It ends when the client leaves, as the SDKs do at their own timeout. */
async function streamEvents(
  paths: ContainerPaths,
  body: z.infer<typeof watchRequest>,
  call: SandboxCall,
): Promise<never> {
  const id = await watch(paths, body);
  try {
    const send = openStream(call, { start: {} }, { keepalive: {} });
    for (;;)
      for (const event of await paths.readWatcher(id, WATCH_WAIT_MS))
        await send({ filesystem: toFilesystemEvent(event) });
  } finally {
    paths.stopWatcher(id).catch(() => {});
  }
}
