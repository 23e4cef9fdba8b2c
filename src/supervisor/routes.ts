import type { ServerHttp2Stream } from "node:http2";
import { type Duplex, Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import type {
  CommandRequest,
  FolderRequest,
  LinkedPort,
  ServiceRequest,
  SupervisorConfig,
  SupervisorFailure,
  SupervisorStatus,
} from "../channel/messages.js";
import type { InputRequest, OutputHold, OutputRequest, ProcessRequest, TerminalSize } from "../channel/processes.js";
import { splice } from "../util/streams.js";
import { CommandRecord } from "./commands/command-record.js";
import { serveCommandStream } from "./commands/command-stream.js";
import type { Commands } from "./commands/commands.js";
import { takePicture } from "./commands/pictures.js";
import { runRaw } from "./commands/raw-command.js";
import { findNamedUser } from "./config.js";
import { errorCode } from "./errors.js";
import { FileSystem } from "./file-system/file-system.js";
import { Watchers } from "./file-system/watchers.js";
import { packArchive, unpackArchive } from "./files/archive.js";
import { exportPath, exportSnapshot } from "./files/exports.js";
import { deleteFile, listFiles, readFile, writeFile } from "./files/files.js";
import { listFolder } from "./files/folder.js";
import type { IdleStop } from "./idle-stop.js";
import { findUser, imageProgram, withAccount } from "./image-user.js";
import { cgroup, effectiveLimits } from "./limits/cgroup.js";
import type { DiskWatch } from "./limits/disk-watch.js";
import type { StreamHandler } from "./listener.js";
import type { LinkPorts } from "./network/link-ports.js";
import { checkPort, connectToPort } from "./network/ports.js";
import type { ProxyPort } from "./network/proxy-port.js";
import { trust } from "./network/proxy-setup.js";
import { provideUserName, withHomesOpen } from "./prepare-sandbox.js";
import type { ProcessTable } from "./processes/process-table.js";
import { readStart } from "./read-start.js";
import type { Service } from "./service/service.js";
import { findShell } from "./shell/shell.js";

interface Deps {
  config: SupervisorConfig;
  commands: Commands;
  processes: ProcessTable;
  idleStop: IdleStop;
  proxyPort: ProxyPort;
  links: LinkPorts;
  service: Service;
  disk: DiskWatch;
}

/** A route answers with bytes, a stream of them or a command's record, or with anything else as JSON. */
type Route = (body: ServerHttp2Stream, param: (name: string) => string) => unknown;

const defineRoutes = ({ config, commands, idleStop, proxyPort, links, service }: Deps): Record<string, Route> => ({
  "PUT /command": async (body, param) => commands.run(param("id"), (await json(body)) as CommandRequest),
  "POST /commands": (body) => serveCommandStream(commands, body, () => idleStop.postpone()),
  "DELETE /command": (_, param) => commands.cancel(param("id")),
  "GET /command/tail": (_, param) => commands.tail(param("id"), param("stream") === "stderr" ? "stderr" : "stdout"),
  "POST /picture": (_, param) => takePicture(config, param("name")),
  "POST /raw-command": (body) => runRaw(config, commands, body),
  "GET /shell": () => {
    findNamedUser(config);
    return findShell(config);
  },
  "GET /user": (_, param) => findUser(config, param("name")),
  "PUT /user": (_, param) => provideUserName(config, param("name")),
  "GET /image": () => imageProgram(config),
  "POST /acknowledge": async (body) => commands.acknowledge((await json(body)) as string[]),
  "POST /status": (_, param): SupervisorStatus => {
    idleStop.setLinger(Number(param("lingerMs")));
    return {
      runningCommands: commands.running,
      limits: effectiveLimits({ readAgain: true }),
      ...(config.toolsDir && { usage: cgroup.usage }),
    };
  },
  "PUT /trust": async (body) => trust(config, ((await json(body)) as { certificates: string }).certificates),
  "GET /connections": () => proxyPort.connections.announce(),
  "POST /connection": (body) => proxyPort.handOver(body),
  "POST /port": async (body, param) => join(body, (await connectToPort(Number(param("port")), service.exists)).socket),
  // An older server takes only true and false.
  "GET /port": (_, param) =>
    checkPort(Number(param("port")), service.exists).then(param("tellsReach") ? undefined : Boolean),
  "PUT /links": async (body) => links.open((await json(body)) as LinkedPort[]),
  "GET /link-connections": () => links.connections.announce(),
  "POST /link-connection": (body, param) => join(body, links.connections.take(Number(param("label")))),
  "PUT /service": async (body) => service.start((await json(body)) as ServiceRequest),
  "GET /service": () => service.state(),
  "GET /service/output": (_, param) => service.output(Number(param("after"))),
  "GET /files": (_, param) => listFiles(config, param("path"), Number(param("limit"))),
  "POST /folder": async (body) => listFolder(config, (await json(body)) as FolderRequest),
  "GET /file": (_, param) => readFile(config, param("path")),
  "PUT /file": (body, param) => writeFile(config, param("path"), body),
  "DELETE /file": (_, param) => deleteFile(config, param("path")),
  "GET /archive": (_, param) => packArchive(config, param("path")),
  "GET /export": (_, param) => exportPath(forAccount(config, param("account")), param("path")),
  "GET /snapshot": () => exportSnapshot(config),
  "PUT /archive": (body, param) => {
    const unpack = () =>
      unpackArchive(forAccount(config, param("account")), param("path"), body, Boolean(param("inPlace")));
    return param("path") === "/" ? withHomesOpen(config, unpack) : unpack();
  },
});

function defineFileSystemRoutes({ config, disk }: Deps): Record<string, Route> {
  const files = new FileSystem(config, disk);
  const watchers = new Watchers(config, files);
  // The request is in the query, since the body of a write is the file.
  const request = (param: (name: string) => string) => JSON.parse(param("request"));
  return {
    "GET /fs/entry": (_, param) => files.stat(request(param)),
    "GET /fs/entries": (_, param) => files.list(request(param)),
    "POST /fs/folder": (_, param) => files.makeFolder(request(param)),
    "POST /fs/move": (_, param) => files.move(request(param)),
    "DELETE /fs/entry": (_, param) => files.remove(request(param)),
    "GET /fs/content": (_, param) => files.read(request(param)),
    "PUT /fs/content": (body, param) => files.write(request(param), body),
    "PUT /fs/watcher": (_, param) => watchers.add(param("id"), request(param)),
    "POST /fs/watcher": (_, param) => watchers.read(param("id"), Number(param("waitMs"))),
    "DELETE /fs/watcher": (_, param) => watchers.delete(param("id")),
  };
}

const defineProcessRoutes = ({ processes }: Deps): Record<string, Route> => ({
  "GET /processes": () => processes.list(),
  "PUT /process": async (body, param) => processes.start(param("id"), (await json(body)) as ProcessRequest),
  "GET /process": (_, param) => processes.get(param("id")),
  "DELETE /process": (_, param) => processes.delete(param("id")),
  "POST /process/read": async (body, param) => processes.read(param("id"), (await json(body)) as OutputRequest),
  "POST /process/hold": async (body, param) => processes.hold(param("id"), (await json(body)) as OutputHold),
  "POST /process/input": async (body, param) => processes.write(param("id"), (await json(body)) as InputRequest),
  "POST /process/resize": async (body, param) => processes.resize(param("id"), (await json(body)) as TerminalSize),
  "POST /process/signal": async (body, param) =>
    processes.signal(param("id"), ((await json(body)) as { signal: NodeJS.Signals }).signal),
});

export function createRouter(deps: Deps): StreamHandler {
  const routes = { ...defineRoutes(deps), ...defineProcessRoutes(deps), ...defineFileSystemRoutes(deps) };

  return async (stream, headers) => {
    stream.on("error", () => {});
    stream.on("close", () => deps.idleStop.postpone());
    deps.idleStop.postpone();
    const [path, query] = (headers[":path"] ?? "").split("?");
    const params = new URLSearchParams(query);
    const name = `${headers[":method"]} ${path}`;
    try {
      const route = routes[name];
      if (!route) throw new Error(`This sandbox was started by an older Shellyard, which has no '${name}'`);
      const answer = await route(stream, (key) => params.get(key) ?? "");
      if (answer instanceof CommandRecord) answer.answer(stream);
      else if (answer instanceof Readable) await sendStream(stream, answer);
      else if (answer instanceof Buffer) send(stream, 200, answer);
      else send(stream, 200, JSON.stringify(answer ?? null));
    } catch (error) {
      const failure: SupervisorFailure = { code: errorCode(error) ?? "EIO", message: (error as Error).message };
      send(stream, 500, JSON.stringify(failure));
    }
  };
}

const forAccount = (config: SupervisorConfig, account: string): SupervisorConfig =>
  withAccount(config, account ? JSON.parse(account) : undefined);

async function json(body: Readable): Promise<unknown> {
  return JSON.parse((await readStart(body)).toString());
}

function join(stream: ServerHttp2Stream, socket: Duplex): void {
  if (!stream.destroyed) stream.respond({ ":status": 200 });
  splice(stream, socket);
}

async function sendStream(stream: ServerHttp2Stream, answer: Readable): Promise<void> {
  // On some versions of Node, `pipeline` would throw and leave the answer open.
  if (stream.destroyed) return void answer.on("error", () => {}).destroy();
  stream.respond({ ":status": 200 });
  await pipeline(answer, stream);
}

function send(stream: ServerHttp2Stream, status: number, body: Buffer | string): void {
  if (stream.destroyed || stream.headersSent) return;
  stream.respond({ ":status": status });
  stream.end(body);
  stream.resume();
}
