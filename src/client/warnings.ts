import type { Warning } from "../protocol/warnings.js";

export type OnWarning = (warning: Warning) => void;

export interface WarningOptions {
  /** Told of each warning. Without it, they go to `process.emitWarning`. */
  onWarning?: OnWarning | undefined;
}

export const emitProcessWarning = ({ code, message }: Warning): void =>
  process.emitWarning(message, { type: "ShellyardWarning", code });

/** The warnings that the library gives by itself. Like the server's, each names the cause and the fix. */
export const libraryWarnings = {
  unknownOption: (method: string, option: string, advice: string): Warning => ({
    code: "unknown_option",
    message: `${method} has no option '${option}', so it has no effect. ${advice}`,
  }),
  forwardFailed: (port: number, reason: string, isService: boolean): Warning => ({
    code: "forward_failed",
    message: `A connection to the forwarded port ${port} failed. ${reason}${isService ? "" : " An image's own program runs only with 'service: true'."}`,
  }),
  serviceExited: (description: string): Warning => ({ code: "service_exited", message: description }),
  noMatch: (option: string, pattern: string): Warning => ({
    code: "no_match",
    message: `Nothing in the folder matches the ${option} pattern '${pattern}'. Correct or remove it.`,
  }),
  nameNotUtf8: (paths: string): Warning => ({
    code: "name_not_utf8",
    message: `A name that is not UTF-8 cannot be copied. Rename or ignore: ${paths}.`,
  }),
  linkLeavesFolder: (paths: string): Warning => ({
    code: "link_leaves_folder",
    message: `A link that leads out of the folder leads nowhere in the container. Copy a folder that holds the target of: ${paths}.`,
  }),
  gitFailed: (folder: string, reason: string): Warning => ({
    code: "git_failed",
    message: `Git cannot list the files of ${folder} (${reason}). They are chosen by .gitignore, without git's global excludes.`,
  }),
};
