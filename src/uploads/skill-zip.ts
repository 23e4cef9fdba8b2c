import { isUtf8 } from "node:buffer";
import { constants } from "node:fs";
import yauzl, { type Entry, type ZipFile } from "yauzl";
import { ApiError } from "../protocol/errors.js";
import { messageOf } from "../util/errors.js";
import { type SkillBundle, type SkillFile, toBundle } from "./skill-bundle.js";
import { badSkill, cleanPath, SKILL_LIMITS, tooManyFiles } from "./skill-rules.js";

const UTF8_FLAG = 0x800;

/** Lends the skill in a zip, given as a path or as bytes. Its files can be read until `work` has ended. */
export async function withZippedSkill<Result>(
  source: string | Buffer,
  work: (bundle: SkillBundle) => Promise<Result>,
): Promise<Result> {
  const options = { autoClose: false, decodeStrings: false };
  const opening =
    typeof source === "string" ? yauzl.openPromise(source, options) : yauzl.fromBufferPromise(source, options);
  const zip = await opening.catch(unreadable);
  try {
    return await work(await readZipFiles(zip).then(toBundle).catch(unreadable));
  } finally {
    zip.close();
  }
}

function unreadable(error: unknown): never {
  if (error instanceof ApiError || (error instanceof Error && "syscall" in error)) throw error;
  throw badSkill(`the zip cannot be read (${messageOf(error)}). Send a zip of a folder that holds a SKILL.md.`);
}

async function readZipFiles(zip: ZipFile): Promise<SkillFile[]> {
  if (zip.entryCount > SKILL_LIMITS.entries) throw tooManyFiles();
  const files: SkillFile[] = [];
  for await (const entry of zip.eachEntry()) {
    const name = nameOf(entry);
    const filename = cleanPath(name);
    if (name.endsWith("/")) continue;
    if (entry.isEncrypted()) throw badSkill("the zip is encrypted. Make it again without a password.");
    const mode = entry.externalFileAttributes >>> 16;
    files.push({
      filename,
      bytes: entry.uncompressedSize,
      isExecutable: mode === 0 ? undefined : (mode & 0o111) !== 0,
      isLink: (mode & constants.S_IFMT) === constants.S_IFLNK,
      open: () => zip.openReadStreamPromise(entry),
    });
  }
  return files;
}

/** macOS writes names in UTF-8 without the flag that says so. */
function nameOf({ generalPurposeBitFlag: flags, fileNameRaw, extraFields }: Entry): string {
  return yauzl.getFileNameLowLevel(isUtf8(fileNameRaw) ? flags | UTF8_FLAG : flags, fileNameRaw, extraFields, false);
}
