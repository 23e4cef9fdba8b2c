import { posix } from "node:path";
import type { FileEntry } from "../../channel/messages.js";
import type { CitedFiles } from "../../containers/files/cited-files.js";
import { WORK_DIR } from "../../containers/files/paths.js";
import { findEntry, listUnder, MAX_LISTED_FILES } from "../../containers/files/sandbox-files.js";
import type { RunningContainer } from "../../containers/running-container.js";
import type { FileCitation } from "../../protocol/responses/items.js";
import { type Warning, warnings } from "../../protocol/warnings.js";
import { findMentions, type Mention } from "./mentions.js";

/** If the listing of files was cut off, this many readings of a path are looked up one by one. */
const MAX_LOOKUPS = 3;
const SURROGATE_PAIR = /[\ud800-\udbff][\udc00-\udfff]/g;

interface Cited {
  entry: FileEntry;
  start: number;
  end: number;
  isLink: boolean;
}

export interface Citations {
  annotations: FileCitation[];
  warning?: Warning;
}

export const NO_CITATIONS: Citations = { annotations: [] };

/** Cites the figures that were shown, and the files that a text names. */
export async function citeFiles(
  files: CitedFiles,
  container: RunningContainer,
  text: string,
  figurePaths: string[],
): Promise<Citations> {
  const figures = await Promise.all(figurePaths.map((path) => lookUp(container, path)));
  const shown = figures.flatMap((entry) => (entry ? [{ entry, start: 0, end: 0 }] : []));
  const all = [...shown, ...withoutRepeats(await resolve(container, findMentions(text)))];
  const { ids, isWhole } = await files.cite(
    container,
    all.map(({ entry }) => entry),
  );
  const codePointsBefore = (index: number) => text.slice(0, index).replace(SURROGATE_PAIR, "_").length;

  const annotations = all.flatMap(({ entry, start, end }): FileCitation | [] => {
    const id = ids.get(entry.path);
    if (!id) return [];
    return {
      type: "container_file_citation",
      container_id: container.id,
      file_id: id,
      filename: end === 0 ? `${id}.png` : posix.basename(entry.path),
      start_index: codePointsBefore(start),
      end_index: codePointsBefore(end),
    };
  });
  return isWhole ? { annotations } : { annotations, warning: warnings.citationFollowsPath() };
}

async function resolve(container: RunningContainer, mentions: Mention[]): Promise<Cited[]> {
  if (mentions.length === 0) return [];
  const listed = await listUnder(container, WORK_DIR, MAX_LISTED_FILES, container.ended);
  const entries = new Map(listed.map((entry) => [entry.path, entry]));
  const cited: Cited[] = [];
  for (const { start, isLink, readings: all } of mentions) {
    const readings = all.map(({ path, end }) => ({ path: posix.normalize(path), end }));
    if (listed.length === MAX_LISTED_FILES && !readings.some(({ path }) => entries.has(path))) {
      for (const { path } of readings.slice(0, MAX_LOOKUPS)) {
        const entry = await lookUp(container, path);
        if (entry) entries.set(path, entry);
      }
    }
    const longest = readings.findLast(({ path }) => entries.has(path));
    const entry = longest && entries.get(longest.path);
    if (entry) cited.push({ entry, start, end: longest.end, isLink });
  }
  return cited;
}

const lookUp = (container: RunningContainer, path: string) =>
  findEntry(container, path, container.ended).catch(() => undefined);

/** Clients replace every link, so each is cited. A plain path is cited once, and only if no link leads to it. */
const withoutRepeats = (cited: Cited[]): Cited[] =>
  cited.filter(
    (one, index) => one.isLink || !cited.some((other, at) => other.entry === one.entry && (other.isLink || at < index)),
  );
