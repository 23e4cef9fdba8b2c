import { addToResult, type Message, textContent } from "../../models/model.js";
import type { RequestedTool } from "../../protocol/responses/tools.js";
import type { Workspace } from "../tools/workspace.js";

/** What the model must know of its surroundings. It is not stored, as it is true of this request alone. */

const REPLACED = {
  new:
    "[shellyard] The container of the earlier turns is gone. This turn runs in a new one, without the files, " +
    "installed packages and processes that earlier commands made.",
  old: "[shellyard] This turn runs in another container than the earlier turns did. It has its own files, and not theirs.",
};

const PARKED = "[shellyard] The container was stopped since the last step, and has been started again. ";
const ALL_ELSE =
  "Files and packages elsewhere, background processes, Python's variables and the shell's state are gone.";
const WOKEN = {
  stop: `${PARKED}All of its files are as they were. Background processes have ended, and Python's variables and the shell's functions and jobs are gone.`,
  archive: `${PARKED}The files in /mnt/data and the home folder are kept. ${ALL_ELSE}`,
  partial_archive: `${PARKED}The files in /mnt/data and the home folder are kept, but for a few that could not be put back. ${ALL_ELSE}`,
};

const asUser = (note: string): Message => ({ role: "user", content: textContent(note) });

/** Files and skills are the user's material, and must not speak with the system's authority. */
export function filesAndSkillsMessages(tools: RequestedTool[], workspace: Workspace | undefined): Message[] {
  const localSkills = tools.flatMap(
    (tool) => (tool.type === "shell" && tool.environment?.type === "local" && tool.environment.skills) || [],
  );
  const skills = [...localSkills, ...(workspace?.container.config.skills ?? [])];
  const files = workspace?.container.config.files ?? [];
  return [
    files.length > 0 &&
      `The user has put these files in the container:\n${files.map((path) => `- ${path}`).join("\n")}`,
    skills.length > 0 &&
      "These skills are available. Before you use one, read the SKILL.md in its folder with the shell.\n" +
        skills.map(({ name, description, path }) => `- ${name}: ${description} (folder: ${path})`).join("\n"),
  ].flatMap((note) => (note ? asUser(note) : []));
}

/** Tells the model what has become of the container since its last step. */
export function withContainerNote(messages: Message[], { replacement, container }: Workspace): Message[] {
  const { wokeFrom } = container.config;
  const note = replacement ? REPLACED[replacement] : wokeFrom && WOKEN[wokeFrom];
  if (!note) return messages;
  const last = messages.at(-1);
  // A turn that goes on after a client's tool has run commands since the user last spoke.
  if (last?.role === "tool") return messages.with(-1, addToResult(last, note));
  return messages.toSpliced(
    Math.max(
      0,
      messages.findLastIndex(({ role }) => role === "user"),
    ),
    0,
    asUser(note),
  );
}
