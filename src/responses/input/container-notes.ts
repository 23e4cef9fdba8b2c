import { type Message, textContent } from "../../models/model.js";
import type { RequestedTool } from "../../protocol/tools.js";
import type { Workspace } from "../tools/workspace.js";

/** What the model must know of its surroundings. It is not stored, as it is true of this request alone. */

const REPLACED =
  "[shellyard] The container of the earlier turns is gone. This turn runs in a new one, without the files, " +
  "installed packages and processes that earlier commands made.";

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

export function withReplacementNote(messages: Message[]): Message[] {
  const lastRequest = messages.findLastIndex(({ role }) => role === "user");
  return messages.toSpliced(Math.max(0, lastRequest), 0, asUser(REPLACED));
}
