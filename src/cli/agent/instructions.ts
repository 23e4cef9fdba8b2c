import type { SessionState } from "./saved-session.js";

const ROLE =
  "You work for a user at a terminal, who sees each command and its output as it runs. Use the shell to do what " +
  "they ask, check the result, and answer briefly in plain text, with no links to files.";

const IN_PROJECT =
  "A copy of the user's project is in /mnt/data, without .git and without what git ignores. Edit it in place: the " +
  "user reviews the changes and copies them back. Keep scratch files in /tmp.";

export const instructionsFor = ({ isLocal, folder }: SessionState): string =>
  folder && !isLocal ? `${ROLE} ${IN_PROJECT}` : ROLE;

export function replacementNote({ isLocal, folder }: SessionState): string {
  if (isLocal) return "[shellyard] The shell is a new one: its directory and variables are reset. Files are kept.";
  const copy = folder ? " The project was copied in again, as the user has it now." : "";
  return `[shellyard] The earlier container is gone, with its files and processes. This one is new.${copy}`;
}
