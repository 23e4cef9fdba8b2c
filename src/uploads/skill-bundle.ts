import { posix } from "node:path";
import { buffer, text } from "node:stream/consumers";
import { type Content, inMemory } from "./content.js";
import { readManifest } from "./skill-manifest.js";
import { badSkill, checkDistinct, checkSizes, cleanPath, isJunkFile } from "./skill-rules.js";

/** A file of a skill, named by its path. */
export interface SkillFile extends Content {
  /** Absent where its source has no permissions: a form, or a zip made on Windows. */
  isExecutable?: boolean | undefined;
  /** The content of a link is the path that it points at. */
  isLink?: boolean;
}

/** A skill that has passed every check. Its paths are relative to its folder, and it has no links. */
export interface SkillBundle {
  name: string;
  description: string;
  folder: string;
  files: SkillFile[];
}

const MANIFEST = "SKILL.md";

export async function toBundle(given: SkillFile[]): Promise<SkillBundle> {
  const cleaned = given.map((file) => ({ ...file, filename: cleanPath(file.filename) }));
  const kept = cleaned.filter(({ filename }) => !isJunkFile(filename));
  checkSizes(kept);
  const { manifestPath, folder } = findManifest(kept.map(({ filename }) => filename));

  const files: SkillFile[] = [];
  for (const file of kept) files.push(file.isLink ? await copyOfTarget(file, kept) : file);
  checkSizes(files);

  const manifest = files.find(({ filename }) => filename === manifestPath) as SkillFile;
  const { name, description, text } = readManifest(await buffer(await manifest.open()));
  const inside: SkillFile[] = [inMemory(MANIFEST, Buffer.from(text))];
  for (const file of files.filter((file) => file !== manifest)) {
    const isScript = await startsAsScript(file);
    const filename = file.filename.slice(folder ? folder.length + 1 : 0);
    inside.push({ ...file, filename, isExecutable: file.isExecutable ?? isScript });
  }
  checkDistinct(inside.map(({ filename }) => filename));
  return { name, description, folder: folder || name, files: inside };
}

/** The folder may be missing: zips are often made from inside it, and some SDKs drop it from file names. */
function findManifest(paths: string[]): { manifestPath: string; folder: string } {
  const [manifestPath, another] = paths.filter((path) => /(^|\/)skill\.md$/i.test(path));
  if (!manifestPath) throw badSkill("it has no SKILL.md. Put one in its top folder.");
  if (another) throw badSkill(`it has both '${manifestPath}' and '${another}'. Upload one skill at a time.`);

  const [folder = "", deeper] = manifestPath.split("/").slice(0, -1);
  if (deeper) throw badSkill(`'${manifestPath}' is nested too deep. Upload the folder that holds it.`);
  const stray = paths.find((path) => path === "" || (folder && !path.startsWith(`${folder}/`)));
  if (stray !== undefined) throw badSkill(`'${stray}' is outside the skill's one top folder. Move it in.`);
  return { manifestPath, folder };
}

async function copyOfTarget(link: SkillFile, files: SkillFile[]): Promise<SkillFile> {
  const target = await text(await link.open());
  const path = posix.isAbsolute(target) ? target : posix.join(posix.dirname(link.filename), target);
  const file = files.find(({ filename, isLink }) => filename === path && !isLink);
  if (file) return { ...file, filename: link.filename };
  throw badSkill(`the link '${link.filename}' does not point at a file of the skill. Replace it with a copy.`);
}

/** Reads to the end, which also proves that a zip's entry is as large as it claims. */
async function startsAsScript(file: SkillFile): Promise<boolean> {
  let start: string | undefined;
  for await (const chunk of (await file.open()) as AsyncIterable<Buffer>) start ??= chunk.toString("latin1", 0, 2);
  return start === "#!";
}
