import * as z from "zod";
import { requirePermit } from "../../commands/gate.js";
import { type CellEvent, kernelFolder } from "../../commands/python/cell.js";
import type { E2bConfig } from "../../containers/config.js";
import { ContainerPaths } from "../../containers/files/container-paths.js";
import { keepAlive } from "../../http/keep-alive.js";
import { plainText } from "../../protocol/common.js";
import { environmentVariables } from "../../protocol/containers.js";
import { ApiError, errors, toApiError } from "../../protocol/errors.js";
import { newId, randomHex } from "../../protocol/ids.js";
import { waitForDrain } from "../../util/streams.js";
import type { SandboxCall, SandboxRoute } from "../route.js";
import { DEFAULT_USER, e2bOf, updateE2b } from "../sandboxes.js";

type Context = E2bConfig["contexts"][number];

const DEFAULT_CONTEXT = "default";
const MAX_CONTEXTS = 32;

const language = z
  .string()
  .nullish()
  .refine(
    (name) => !name || /^python3?$/i.test(name),
    "Shellyard runs only Python in a context. Run other languages with commands.run",
  );

const executeRequest = z.object({
  code: z.string(),
  context_id: z.string().nullish(),
  language,
  env_vars: environmentVariables.nullish(),
});
const contextRequest = z.object({ language, cwd: plainText.max(4096).nullish() });

/** The SDKs send only the token for ports to the routes of contexts. None of those runs a caller's code. */
export const INTERPRETER_ROUTES: SandboxRoute[] = [
  { method: "post", path: "/execute", handle: execute },
  { method: "post", path: "/contexts", token: "ports", handle: createContext },
  {
    method: "get",
    path: "/contexts",
    token: "ports",
    handle: (call) => findContext(call, DEFAULT_CONTEXT).then(() => e2bOf(call.container).contexts.map(present)),
  },
  { method: "delete", path: "/contexts/:id", token: "ports", handle: (call) => endKernel(call, "remove") },
  { method: "post", path: "/contexts/:id/restart", token: "ports", handle: (call) => endKernel(call, "restart") },
];

const present = ({ id, cwd }: Context) => ({ id, language: "python", cwd });

/** The token for ports must not be a way to root's files. */
const ownPaths = ({ caller, container, signal }: SandboxCall): Promise<ContainerPaths> =>
  ContainerPaths.open({ container, settings: { ...caller.settings, root: "never" }, signal }, DEFAULT_USER);

async function execute(call: SandboxCall): Promise<void> {
  const { deps, caller, container, response, signal } = call;
  const { code, context_id, env_vars: env } = await call.readBody(executeRequest);
  const { kernel, cwd } = await findContext(call, context_id ?? DEFAULT_CONTEXT);
  const program = { code, kernel, cwd, env, user: DEFAULT_USER };
  const permit = requirePermit(
    await deps.gate.authorize(
      caller,
      container,
      { kind: "cell", program, author: "caller", via: "e2b", callId: newId("call") },
      { signal },
    ),
  );

  response.writeHead(200, { "content-type": "application/x-ndjson", "x-accel-buffering": "no" }).flushHeaders();
  keepAlive(response, toLine({ type: "keepalive" }));
  const onEvent = async (event: CellEvent) => {
    if (!response.write(toLine({ ...event, ...(event.type.startsWith("std") && { timestamp: Date.now() * 1e6 }) })))
      await waitForDrain(response);
  };
  try {
    await deps.gate.start(permit, { onEvent }).result;
    response.end();
  } catch (thrown) {
    const { message } = toApiError(thrown);
    // If the sandbox has gone, a broken stream makes the SDK say so.
    if (!container.ended.aborted)
      response.end(toLine({ type: "error", name: "ShellyardError", value: message, traceback: message }));
    throw thrown;
  }
}

/** In ASCII, because the JavaScript SDK decodes each chunk by itself and would break a character that spans two. */
const toLine = (event: object): string =>
  `${JSON.stringify(event).replace(/[\u007f-\uffff]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`)}\n`;

async function findContext(call: SandboxCall, id: string): Promise<Context> {
  const find = () => e2bOf(call.container).contexts.find((context) => context.id === id);
  const found = find();
  if (found) return found;
  if (id !== DEFAULT_CONTEXT) throw errors.notFound("Context", id);
  const home = (await ownPaths(call)).resolve("");
  return find() ?? addContext(call, id, home);
}

async function createContext(call: SandboxCall): Promise<object> {
  const { cwd } = await call.readBody(contextRequest);
  const { path, type } = await (await ownPaths(call)).stat(cwd ?? "");
  if (type !== "folder") throw errors.invalid("cwd", `'${path}' is not a folder. Give one as cwd.`);
  if (e2bOf(call.container).contexts.length >= MAX_CONTEXTS)
    throw new ApiError(400, "limit_exceeded", `A sandbox can have ${MAX_CONTEXTS} code contexts. Remove one first.`);
  return present(await addContext(call, randomHex(24), path));
}

async function addContext({ container }: SandboxCall, id: string, cwd: string): Promise<Context> {
  const context = { id, cwd, kernel: randomHex(24) };
  await updateE2b(container, { contexts: [...e2bOf(container).contexts, context] });
  return context;
}

async function endKernel(call: SandboxCall, then: "remove" | "restart"): Promise<object> {
  const { id, cwd, kernel } = await findContext(call, String(call.request.params.id));
  const successor = then === "restart" ? [{ id, cwd, kernel: randomHex(24) }] : [];
  const contexts = e2bOf(call.container).contexts.flatMap((context) => (context.id === id ? successor : context));
  await updateE2b(call.container, { contexts });
  await (await ownPaths(call)).remove(kernelFolder(kernel));
  return {};
}
