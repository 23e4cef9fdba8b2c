import type { FileEntry } from "../../channel/messages.js";
import { fileContent, listUnder } from "../../containers/files/sandbox-files.js";
import type { RunningContainer } from "../../containers/running-container.js";
import { ApiError } from "../../protocol/errors.js";
import { readWhole } from "../../uploads/content.js";

export const MAX_FIGURES = 20;
const MAX_FIGURE_BYTES = 20 << 20;
const PNG_SIGNATURE = Buffer.from("89504e470d0a1a0a", "hex");

export interface Figure extends FileEntry {
  /** Absent once a call's figures are too large for a response. */
  png: Buffer | undefined;
}

export async function readFigures(container: RunningContainer, folder: string, signal: AbortSignal): Promise<Figure[]> {
  const figures: Figure[] = [];
  let room = MAX_FIGURE_BYTES;
  try {
    const entries = await listUnder(container, folder, MAX_FIGURES, signal);
    for (const entry of entries.sort((a, b) => (a.path < b.path ? -1 : 1))) {
      room -= entry.bytes;
      const png = room >= 0 ? await readWhole(fileContent(container, entry, signal)) : undefined;
      if (!png || png.subarray(0, PNG_SIGNATURE.length).equals(PNG_SIGNATURE)) figures.push({ ...entry, png });
    }
  } catch (error) {
    // The code may have spoiled its own figures, which is no reason to lose its logs.
    if (!(error instanceof ApiError) || signal.aborted || container.ended.aborted) throw error;
  }
  return figures;
}
