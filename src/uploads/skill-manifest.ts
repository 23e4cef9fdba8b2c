import { parse as parseYaml } from "yaml";
import * as z from "zod";
import { messageOf } from "../util/errors.js";
import { badSkill } from "./skill-rules.js";

const FRONT_MATTER = /^\s*---[ \t]*(\n.*?)\n---[ \t]*(?:\n|$)/s;
const MAX_FRONT_MATTER_LENGTH = 1 << 16;

const NAME_RULE = "a 'name' of at most 64 lower-case letters, digits and single hyphens, such as csv-report";
const DESCRIPTION_RULE = "a 'description' of 1 to 1024 characters";

const frontMatter = z.object(
  {
    name: z
      .string(NAME_RULE)
      .trim()
      .max(64, { error: NAME_RULE, abort: true })
      .regex(/^[\p{Ll}\p{Lo}\p{N}]+(-[\p{Ll}\p{Lo}\p{N}]+)*$/u, NAME_RULE),
    description: z
      .string(DESCRIPTION_RULE)
      .trim()
      .min(1, DESCRIPTION_RULE)
      .max(1024, DESCRIPTION_RULE)
      .regex(/^[^\0]*$/, "a 'description' with no NUL"),
  },
  "the lines 'name: ...' and 'description: ...'",
);

export interface Manifest {
  name: string;
  description: string;
  /** The whole file, with no BOM and with LF line ends. */
  text: string;
}

export function readManifest(bytes: Buffer): Manifest {
  const text = decode(bytes).replace(/\r\n?/g, "\n");
  if (text.includes("\0")) throw notText();
  const yaml = FRONT_MATTER.exec(text.slice(0, MAX_FRONT_MATTER_LENGTH))?.[1];
  if (yaml === undefined) {
    throw badSkill("SKILL.md must start with front matter: 'name' and 'description' between two lines of '---'.");
  }
  // Text pasted from a web page has no-break spaces, which YAML does not take for spaces.
  const fields = frontMatter.safeParse(readYaml(yaml.replaceAll("\u00a0", " ")));
  if (!fields.success) throw badSkill(`the front matter of SKILL.md needs ${fields.error.issues[0]?.message}.`);
  return { ...fields.data, text };
}

const notText = () => badSkill("SKILL.md is not plain UTF-8 text. Save it as UTF-8, with no NUL characters.");

function decode(bytes: Buffer): string {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw notText();
  }
}

function readYaml(yaml: string): unknown {
  try {
    // Every value stays text, so that a name such as 2048 is not a number.
    return parseYaml(yaml, { schema: "failsafe", logLevel: "error" });
  } catch (error) {
    const reason = messageOf(error).split(/:?\n/)[0];
    throw badSkill(`the front matter of SKILL.md is not YAML (${reason}). Quote any value that holds ': '.`);
  }
}
