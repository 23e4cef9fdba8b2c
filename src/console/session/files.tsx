import { useEffect, useRef, useState } from "preact/hooks";
import type { ContainerFilePage, Folder } from "../../protocol/files.js";
import { oneLine } from "../../util/escape.js";
import { formatBytes } from "../format.js";
import { useAction, useApi, useLoaded } from "../hooks.js";
import { Empty, Problem } from "../notices.js";

const ROOT = "/mnt/data";
const PAGE_SIZE = 100;

/** Listing counts as activity, so it is done again only when `version` says that a command has ended. */
export function Files({ id, version }: { id: string; version: number }) {
  const api = useApi();
  const [view, setView] = useState({ path: ROOT, contains: "", offset: 0 });
  const query = new URLSearchParams({ ...view, offset: `${view.offset}`, limit: `${PAGE_SIZE}` });
  const { data, error, reload } = useLoaded<Folder>(`/containers/${id}/folder?${query}`);
  const folder = data?.path === view.path ? data : undefined;
  const loadedVersion = useRef(version);
  useEffect(() => {
    if (version !== loadedVersion.current) reload();
  }, [version]);

  const download = useAction();
  async function save(name: string) {
    const files = `/containers/${id}/files`;
    const path = `${view.path}/${name}`;
    const [file] = (await api.json<ContainerFilePage>("GET", `${files}?${new URLSearchParams({ path })}`)).data;
    if (file?.path !== path) throw new Error(`${path} is no longer there.`);
    await api.download(`${files}/${file.id}/content`, name);
  }

  const open = (path: string) => setView({ path, contains: "", offset: 0 });
  const names = view.path.slice(ROOT.length).split("/").slice(1);
  const ancestors = [ROOT, ...names].map((name, depth, all) => ({ name, path: all.slice(0, depth + 1).join("/") }));
  const shownTo = view.offset + (folder?.entries.length ?? 0);

  return (
    <div class="pane">
      <div class="bar">
        <div class="choices grows">
          {ancestors.map(({ name, path }) => (
            <button key={path} type="button" class="link" onClick={() => open(path)}>
              <code>{oneLine(name)}/</code>
            </button>
          ))}
        </div>
        <input
          key={view.path}
          type="search"
          aria-label="Find in this folder"
          placeholder="Find in this folder"
          onChange={(event) => setView({ ...view, contains: event.currentTarget.value, offset: 0 })}
        />
        <button type="button" onClick={reload}>
          Refresh
        </button>
      </div>
      <Problem message={error ?? download.error} />
      {folder?.total === 0 && <Empty title={view.contains ? "No name matches" : "No files"} />}
      <ul class="rows" aria-label="Files">
        {folder?.entries.map(({ name, type, bytes }) => (
          <li key={name} class="bar">
            {type === "folder" ? (
              <button type="button" class="link" onClick={() => open(`${view.path}/${name}`)}>
                <code>{oneLine(name)}/</code>
              </button>
            ) : (
              <code class="grows">{oneLine(name)}</code>
            )}
            {type === "file" && <span class="faint">{formatBytes(bytes)}</span>}
            {type === "file" && (
              <button
                type="button"
                aria-label={`Download ${oneLine(name)}`}
                onClick={() => download.perform(() => save(name))}
              >
                Download
              </button>
            )}
          </li>
        ))}
      </ul>
      {folder && (view.offset > 0 || folder.total > PAGE_SIZE) && (
        <div class="bar">
          <span class="faint grows">
            {view.offset + 1} to {shownTo} of {folder.total}
          </span>
          <button
            type="button"
            disabled={view.offset === 0}
            onClick={() => setView({ ...view, offset: view.offset - PAGE_SIZE })}
          >
            Previous
          </button>
          <button
            type="button"
            disabled={shownTo >= folder.total}
            onClick={() => setView({ ...view, offset: shownTo })}
          >
            Next
          </button>
        </div>
      )}
    </div>
  );
}
