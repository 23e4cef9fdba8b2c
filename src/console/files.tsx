import { useEffect, useState } from "preact/hooks";
import type { Page } from "../protocol/common.js";
import type { ContainerFile } from "../protocol/files.js";
import { oneLine } from "../util/escape.js";
import { formatBytes } from "./format.js";
import { useAction, useApi, useLoaded } from "./hooks.js";
import { Empty, Problem } from "./notices.js";

/** Listing counts as activity, so it is done again only when `version` says that a command has ended. */
export function Files({ id, version }: { id: string; version: number }) {
  const api = useApi();
  const [after, setAfter] = useState("");
  const path = `/containers/${id}/files`;
  const {
    data: page,
    error,
    reload,
  } = useLoaded<Page<ContainerFile>>(`${path}?limit=100${after && `&after=${after}`}`);
  useEffect(reload, [version]);
  const download = useAction();
  const save = (file: ContainerFile) =>
    download.perform(() => api.download(`${path}/${file.id}/content`, file.path.split("/").at(-1) ?? "file"));

  return (
    <div class="pane">
      <Problem message={error ?? download.error} />
      {page?.data.length === 0 && <Empty title="No files">What commands save under /mnt/data appears here.</Empty>}
      <ul class="files" aria-label="Files">
        {page?.data.map((file) => (
          <li key={file.id} class="bar">
            <code>{oneLine(file.path)}</code>
            <span class="faint">{formatBytes(file.bytes)}</span>
            <button type="button" aria-label={`Download ${oneLine(file.path)}`} onClick={() => save(file)}>
              Download
            </button>
          </li>
        ))}
      </ul>
      <div class="bar">
        <button type="button" onClick={() => (after ? setAfter("") : reload())}>
          {after ? "Newest" : "Refresh"}
        </button>
        {page?.has_more && (
          <button type="button" onClick={() => setAfter(page.last_id ?? "")}>
            Older
          </button>
        )}
      </div>
    </div>
  );
}
