import type { StreamName } from "../channel/messages.js";
import type { Execution } from "./execution.js";

const MAX_WATCHED_LENGTH = 1 << 17;

/**
 * Returns the function that shows a command's output to those who watch its container. A supervisor sends only the first
 * quarter of the cap while the command runs, so watchers are told when that is used up, and then ask for the latest lines.
 */
export function showToWatchers(
  { container, request, activity }: Execution<"shell"> | Execution<"python">,
  index: number,
  maxOutputLength: number,
  readTail: (stream: StreamName) => Promise<string>,
): (stream: StreamName, text: string) => void {
  const limit = Math.min(Math.floor(maxOutputLength / 4), MAX_WATCHED_LENGTH);
  const room = { stdout: limit, stderr: limit };
  return (stream, printed) => {
    if (room[stream] <= 0) return;
    const text = printed.slice(0, room[stream]);
    room[stream] -= text.length;
    const delta = { type: "output", call: request.callId, index, stream } as const;
    const shown = room[stream] > 0 ? { ...delta, text } : { ...delta, text, is_last: true };
    container.calls.addOutput({ delta: shown, readTail: () => readTail(stream) });
    activity.emit("output", container.id, shown);
  };
}
