import { type Message, textContent } from "../models/model.js";
import type { RequestedTool } from "../protocol/tools.js";
import type { Workspace } from "./workspace.js";

const REPLACED =
  "[shellyard] The container of the earlier turns is gone. This turn runs in a new one, without the files, " +
  "installed packages and processes that earlier commands made.";

/** Adds what the model must know of its surroundings. It is not stored, as it is true of this request alone. */
export function brief(messages: Message[], tools: RequestedTool[], workspace: Workspace | undefined): Message[] {
  const localSkills = tools.flatMap(
    (tool) => (tool.type === "shell" && tool.environment?.type === "local" && tool.environment.skills) || [],
  );
  const skills = [...localSkills, ...(workspace?.session.config.skills ?? [])];
  const files = workspace?.session.config.files ?? [];
  const standing = [
    files.length > 0 &&
      `The user has put these files in the container:\n${files.map((path) => `- ${path}`).join("\n")}`,
    skills.length > 0 &&
      "These skills are available. Before you use one, read the SKILL.md in its folder with the shell.\n" +
        skills.map(({ name, description, path }) => `- ${name}: ${description} (folder: ${path})`).join("\n"),
  ].filter((note) => note !== false);

  const asUser = (note: string): Message => ({ role: "user", content: textContent(note) });
  const lastRequest = Math.max(
    0,
    messages.findLastIndex(({ role }) => role === "user"),
  );
  const briefed = workspace?.isReplacement ? messages.toSpliced(lastRequest, 0, asUser(REPLACED)) : messages;
  // Skills are the user's material, and must not speak with the system's authority.
  return briefed.toSpliced(
    Math.max(
      0,
      briefed.findIndex(({ role }) => role !== "system"),
    ),
    0,
    ...standing.map(asUser),
  );
}
