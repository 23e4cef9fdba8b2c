import { once } from "node:events";
import { Writable } from "node:stream";
import type Docker from "dockerode";
import { pack } from "tar-stream";
import { type Contender, LABELS, WORK_DIR } from "./contender.js";
import { onlyFileOf, packLocal, unpackLocal } from "./tar.js";

export const dockerode = (docker: Docker, image: string): Contender => ({
  name: "dockerode",
  async create() {
    const container = await docker.createContainer({
      Image: image,
      Cmd: ["sleep", "infinity"],
      Labels: LABELS,
      HostConfig: { NetworkMode: "none" },
    });
    await container.start();

    async function exec(command: string, onData: (bytes: Buffer) => void): Promise<void> {
      const started = await container.exec({ Cmd: ["bash", "-c", command], AttachStdout: true, AttachStderr: true });
      const stream = await started.start({});
      const sink = new Writable({
        write(bytes, _, done) {
          onData(bytes);
          done();
        },
      });
      docker.modem.demuxStream(stream, sink, process.stderr);
      await once(stream, "end");
      // The only way to the exit code, which the others give too.
      await started.inspect();
    }

    return {
      async run(command) {
        const pieces: Buffer[] = [];
        await exec(command, (bytes) => pieces.push(bytes));
        return Buffer.concat(pieces).toString();
      },
      async stream(command) {
        let count = 0;
        await exec(command, (bytes) => (count += bytes.length));
        return count;
      },
      async openTerminal(command) {
        const streams = { AttachStdin: true, AttachStdout: true, Tty: true };
        const started = await container.exec({ Cmd: ["bash", "-c", command], ...streams });
        const stream = await started.start({ hijack: true, stdin: true, Tty: true });
        return { input: stream, output: stream };
      },
      async write(name, content) {
        const tar = pack();
        tar.entry({ name }, content);
        tar.finalize();
        await container.putArchive(tar, { path: WORK_DIR });
      },
      read: async (name) => onlyFileOf(await container.getArchive({ path: `${WORK_DIR}/${name}` })),
      copyIn: async (path) => void (await container.putArchive(packLocal(path), { path: WORK_DIR })),
      copyOut: async (name, dir) => unpackLocal(await container.getArchive({ path: `${WORK_DIR}/${name}` }), dir),
      remove: () => container.remove({ force: true }),
    };
  },
});
