/// <reference lib="esnext.disposable" preserve="true" />

export type { Server } from "../app/server.js";
export type { Folder } from "../protocol/files.js";
export type { Preview } from "../protocol/previews.js";
export type { ProcessOutput } from "../protocol/processes.js";
export type { Snapshot } from "../protocol/snapshots.js";
export type { Warning } from "../protocol/warnings.js";
export { loadSettings } from "../settings/load.js";
export type { Settings } from "../settings/schema.js";
export type { AgentsShell } from "./agents-shell.js";
export type { Box, SnapshotOptions } from "./box.js";
export type { BoxOptions } from "./box-options.js";
export type { EmbeddedOptions } from "./embedded/start.js";
export { ShellyardError, type ShellyardErrorCode } from "./error.js";
export type { CommandLine, ExecOptions, ExecResult, OutputSink } from "./exec.js";
export type { PackOptions } from "./files/pack-path.js";
export type { CopyOutOptions, CopyReport } from "./files/unpack.js";
export type { ForwardedPort, ForwardOptions } from "./ports/forward.js";
export type { AttachOptions } from "./processes/attach.js";
export type { BoxProcess, ProcessResult, SpawnOptions } from "./processes/box-process.js";
export type { InteractOptions } from "./processes/interact.js";
export { type ConnectOptions, Shellyard } from "./shellyard.js";
export type { Snapshots } from "./snapshots.js";
export { startServer } from "./start-server.js";
export type { Readiness } from "./wait.js";
