import type { Page } from "../protocol/common.js";
import type { Container } from "../protocol/containers.js";
import { oneLine } from "../util/escape.js";
import { shortId } from "../util/text.js";
import { type Loaded, useAction, useApi } from "./hooks.js";
import { Empty, Problem } from "./notices.js";
import { UsageMeters } from "./usage-meters.js";

export interface View {
  withExpired: boolean;
  after: string;
}

interface Props {
  containers: Loaded<Page<Container>>;
  selectedId: string | undefined;
  view: View;
  onView(view: View): void;
}

export function ContainerList({ containers, selectedId, view, onView }: Props) {
  const api = useApi();
  const creation = useAction();
  const page = containers.data;

  async function create() {
    location.hash = (await api.json<Container>("POST", "/containers", { name: "console" })).id;
    containers.reload();
  }

  return (
    <nav aria-labelledby="containers">
      <div class="bar">
        <h2 id="containers">Containers</h2>
        <button type="button" disabled={creation.isBusy} onClick={() => creation.perform(create)}>
          {creation.isBusy ? "Starting…" : "New"}
        </button>
      </div>
      <Problem message={creation.error} />
      <ul>
        {page?.data.map((container) => (
          <Row key={container.id} container={container} isSelected={container.id === selectedId} />
        ))}
      </ul>
      {page?.data.length === 0 && (
        <Empty title={view.withExpired ? "No containers" : "Nothing is running"}>
          A request with a <code>container_auto</code> shell starts one, and so does New.
        </Empty>
      )}
      <div class="bar">
        <label class="faint">
          <input
            type="checkbox"
            onChange={(event) => onView({ withExpired: event.currentTarget.checked, after: "" })}
          />{" "}
          Show expired
        </label>
        {view.after && (
          <button type="button" onClick={() => onView({ ...view, after: "" })}>
            Newest
          </button>
        )}
        {page?.has_more && (
          <button type="button" onClick={() => onView({ ...view, after: page.last_id ?? "" })}>
            Older
          </button>
        )}
      </div>
    </nav>
  );
}

function Row({ container, isSelected }: { container: Container; isSelected: boolean }) {
  const { id, name, status, parked_until } = container;
  const rest = status === "expired" ? "Expired" : parked_until && "Parked";
  return (
    <li>
      <a href={`#${id}`} aria-current={isSelected ? "page" : undefined}>
        <span class="name">{oneLine(name) || "(no name)"}</span>
        <code class="faint">{shortId(id)}</code>
        {rest ? <span class="faint">{rest}</span> : <UsageMeters container={container} />}
      </a>
    </li>
  );
}
