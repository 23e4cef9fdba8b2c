import { statSync } from "node:fs";
import { basename, join } from "node:path";
import { PassThrough } from "node:stream";
import type { Server } from "../server.js";
import type { Contender, Sandbox } from "./contender.js";

/** Commands and creation are plain HTTP calls. Files, streams and terminals go through the library. */
export const shellyard = (server: Server, options: object = {}) =>
  ({
    name: "Shellyard",
    async create(): Promise<Sandbox & { id: string; wasWarm: boolean }> {
      const { body, headers } = await server.call("POST", "/containers", { name: "bench", ...options });
      const { id } = body;
      let opened: ReturnType<typeof server.yard.get> | undefined;
      const box = () => (opened ??= server.yard.get(id));
      return {
        id,
        wasWarm: headers["x-shellyard-pool"] === "hit",
        run: async (command) =>
          (await server.call("POST", `/containers/${id}/exec`, { commands: [command] })).body.output[0].stdout,
        async stream(command) {
          let count = 0;
          await (await box()).exec(command, { stdout: (bytes) => (count += bytes.length) });
          return count;
        },
        async openTerminal(command) {
          const [input, output] = [new PassThrough(), new PassThrough()];
          const process = await (await box()).spawn(command, { pty: { cols: 80, rows: 24 } });
          // It fails when the container is removed.
          process.attach({ stdin: input, stdout: output }).catch(() => {});
          return { input, output };
        },
        write: async (name, content) => (await box()).writeFile(name, content),
        read: async (name) => (await box()).readFile(name),
        copyIn: async (path) => (await box()).copyIn(path, statSync(path).isFile() ? "." : basename(path)),
        copyOut: async (name, dir) =>
          void (await (await box()).copyOut(name, name.includes(".") ? dir : join(dir, name))),
        remove: async () => void (await server.call("DELETE", `/containers/${id}`)),
      };
    },
  }) satisfies Contender;
