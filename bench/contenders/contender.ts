import type { Readable, Writable } from "node:stream";

/** A running container, used through one product in the way that its documentation shows. */
export interface Sandbox {
  /** Resolves with stdout. */
  run(command: string): Promise<string>;
  write(name: string, content: Buffer): Promise<void>;
  read(name: string): Promise<Buffer>;
  /** Resolves with the number of bytes that came. Absent if the product cannot stream. */
  stream?(command: string): Promise<number>;
  /** Absent if the product has no terminal whose output it streams. */
  openTerminal?(command: string): Promise<{ input: Writable; output: Readable }>;
  /** Copies a local file or folder to the same name in the working directory. */
  copyIn(localPath: string): Promise<void>;
  /** Copies a file or folder of the working directory to the same name in `localDir`. */
  copyOut(name: string, localDir: string): Promise<void>;
  remove(): Promise<void>;
}

export interface Contender {
  name: string;
  create(): Promise<Sandbox>;
}

export const WORK_DIR = "/mnt/data";
/** On the peers' containers, so that an interrupted run can be cleared away. */
export const LABELS = { "dev.shellyard.role": "bench" };
