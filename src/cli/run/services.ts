import { setMaxListeners } from "node:events";
import { createWriteStream } from "node:fs";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import type { Box } from "../../client/box.js";
import type { BoxOptions } from "../../client/box-options.js";
import { makeFolder } from "../../client/files/make-folder.js";
import { showEnd } from "../../client/services/state.js";
import type { Shellyard } from "../../client/shellyard.js";
import { messageOf } from "../../util/errors.js";
import { forwardAbort } from "../../util/signals.js";
import { say, warn } from "../print.js";
import type { RunFlags } from "./run-flags.js";
import type { ServiceFlag } from "./service-flag.js";

/** The services of a run. Each starts once those that it links to are ready. */
export class Services {
  private readonly flags: ServiceFlag[];
  private readonly logsDir: string | undefined;
  private readonly starts = new Map<string, Promise<Box>>();
  private readonly boxes = new Map<string, Box>();
  private readonly logWrites: Promise<void>[] = [];
  private readonly starting = new AbortController();

  constructor(
    private readonly yard: Shellyard,
    { service = [], serviceLogs }: RunFlags,
  ) {
    this.flags = service;
    this.logsDir = serviceLogs;
    setMaxListeners(0, this.starting.signal);
  }

  /** Resolves with the links to them, when all are ready. The first failure ends the wait for the others. */
  async startAll(signal: AbortSignal): Promise<BoxOptions["links"]> {
    const unlink = forwardAbort(signal, this.starting);
    try {
      return await this.linksTo(this.flags);
    } catch (error) {
      this.starting.abort(error);
      // All must have settled before the yard closes, or a late one would be left on a remote server.
      await Promise.allSettled(this.starts.values());
      throw error;
    } finally {
      unlink();
    }
  }

  /** A service that has exited is left out, since closing its box tells of it. */
  async printLogs(): Promise<void> {
    for (const [name, box] of this.boxes) {
      const state = await box.serviceState().catch(() => undefined);
      if (state && !state.isOver && state.logs.trim()) say(showEnd(`The logs of ${name} end`, state.logs).trimStart());
    }
  }

  /** Resolves when the logs are on disk, which is once the yard has closed. */
  async logsWritten(): Promise<void> {
    await Promise.all(this.logWrites);
  }

  private async linksTo(services: ServiceFlag[]): Promise<BoxOptions["links"]> {
    const links = services.map(async (service) => {
      const start = this.starts.get(service.name) ?? this.start(service);
      this.starts.set(service.name, start);
      const ports = service.ports.map(({ port, targetPort }) =>
        port === targetPort ? port : (`${port}:${targetPort}` as const),
      );
      return [service.name, { id: (await start).id, ports }] as const;
    });
    // One that has run to its end, such as a migration, is only waited for.
    return Object.fromEntries((await Promise.all(links)).filter(([, { ports }]) => ports.length > 0));
  }

  private async start({ name, image, env, files, command, waitFor, ...service }: ServiceFlag): Promise<Box> {
    const { signal } = this.starting;
    const box = await this.yard.create({
      ...{ name, env, files, signal },
      image: image.startsWith(".") ? await this.yard.build({ context: image, signal }) : image,
      links: await this.linksTo(this.flags.filter((other) => service.links.includes(other.name))),
      service: { command },
      ports: service.ports.map(({ targetPort }) => targetPort),
      // The wait comes after the logs are followed, since those of a failed start matter most.
      waitFor: { port: [] },
    });
    this.boxes.set(name, box);
    if (this.logsDir) await this.writeLogs(box, this.logsDir, name);
    await box.waitFor(waitFor, { signal });
    return box;
  }

  private async writeLogs(box: Box, dir: string, name: string): Promise<void> {
    await makeFolder(dir);
    const written = pipeline(box.logs({ follow: true }), createWriteStream(join(dir, `${name}.log`)));
    this.logWrites.push(written.catch((error) => warn(`The logs of ${name} are not whole: ${messageOf(error)}`)));
  }
}
