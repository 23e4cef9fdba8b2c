import { useRef } from "preact/hooks";
import type { Page } from "../../protocol/common.js";
import type { Preview } from "../../protocol/previews.js";
import { formatTime } from "../format.js";
import { useAction, useApi, useLoaded } from "../hooks.js";
import { Empty, Problem } from "../notices.js";

/** A preview opens in a tab of its own, which is given no way back to this one. */
export function Previews({ id }: { id: string }) {
  const api = useApi();
  const path = `/containers/${id}/previews`;
  const { data: page, error, reload } = useLoaded<Page<Preview>>(path);
  const port = useRef<HTMLInputElement>(null);
  const action = useAction();
  const change = (method: string, target: string, body?: object) =>
    action.perform(() => api.json(method, target, body).then(reload));

  function create(event: Event) {
    event.preventDefault();
    void change("POST", path, { port: port.current?.valueAsNumber });
  }

  return (
    <div class="pane">
      <form class="choices" onSubmit={create}>
        <input ref={port} type="number" min={1} max={65_535} required aria-label="Port" placeholder="Port" />
        <button type="submit" disabled={action.isBusy}>
          Make a link
        </button>
      </form>
      <Problem message={error ?? action.error ?? page?.data[0]?.warnings?.[0]?.message} />
      {page?.data.length === 0 && (
        <Empty title="No previews">Whoever has a link can reach that port of the container, for a day.</Empty>
      )}
      <ul class="rows" aria-label="Previews">
        {page?.data.map((preview) => (
          <li key={preview.id} class="bar">
            <a class="grows" href={preview.url} target="_blank" rel="noopener noreferrer">
              Port {preview.port}
            </a>
            <span class="faint">until {formatTime(preview.expires_at * 1000)}</span>
            <button type="button" class="danger" onClick={() => change("DELETE", `${path}/${preview.id}`)}>
              Revoke
            </button>
          </li>
        ))}
      </ul>
    </div>
  );
}
