import { oneLine } from "../../util/escape.js";
import { formatTime } from "../format.js";
import type { Stamp } from "./entries.js";

/** `role` says what the key had to do with the entry, and `details` follow it. */
export function StampView({ time, keyName, role = "", details = [] }: Stamp & { role?: string; details?: string[] }) {
  if (!time) return null;
  const parts = [...(keyName ? [`${role} key ${keyName}`.trim()] : []), ...details];
  return (
    <span class="stamp">
      <time dateTime={time}>{formatTime(time)}</time>
      {parts.map((part) => ` · ${oneLine(part)}`)}
    </span>
  );
}
