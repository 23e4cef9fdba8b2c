import { useRef, useState } from "preact/hooks";
import type { Container } from "../protocol/containers.js";
import type { ContainerSummary, Overview, OverviewQuery } from "../protocol/watching.js";
import { oneLine } from "../util/escape.js";
import { shortId } from "../util/text.js";
import { formatTime } from "./format.js";
import { useAction, useApi } from "./hooks.js";
import { Empty, Problem } from "./notices.js";
import { type Reading, UsageMeters, useReadings } from "./usage-meters.js";

export interface View {
  others: OverviewQuery["others"];
  after: string;
}

interface Props {
  overview: Overview;
  selectedId: string | undefined;
  view: View;
  onView(view: View): void;
  onCreated(): void;
}

/** What each order puts first. Among equals, the newest comes first. */
const ORDERS = {
  Newest: () => 0,
  CPU: (reading) => reading?.cores ?? 0,
  Memory: (reading) => reading?.memoryBytes ?? 0,
} satisfies Record<string, (reading: Reading | undefined) => number>;

const STATES = { running: "Running", parked: "Parked", expired: "Expired", lost: "Lost", deleted: "Deleted" };

export function ContainerList({
  overview: { key, running, usage, others },
  selectedId,
  view,
  onView,
  onCreated,
}: Props) {
  const api = useApi();
  const creation = useAction();
  const readings = useReadings(usage);
  const [order, setOrder] = useState<keyof typeof ORDERS>("Newest");
  const [isPointedAt, setPointedAt] = useState(false);

  // Rows keep their ranks while the pointer is over them, so that a click gets the one that was aimed at.
  const ranked = useRef(readings);
  if (!isPointedAt) ranked.current = readings;
  const rank = ({ id }: ContainerSummary) => ORDERS[order](ranked.current.get(id));
  const rows = [...running.toSorted((a, b) => rank(b) - rank(a) || (a.id > b.id ? -1 : 1)), ...others.data];

  async function create() {
    location.hash = (await api.json<Container>("POST", "/containers", { name: "console" })).id;
    onCreated();
  }

  return (
    <nav aria-labelledby="containers">
      <div class="bar">
        <h2 id="containers" class="grows">
          Containers
        </h2>
        <select aria-label="Sort by" onChange={(event) => setOrder(event.currentTarget.value as typeof order)}>
          {Object.keys(ORDERS).map((name) => (
            <option key={name}>{name}</option>
          ))}
        </select>
        {key.may.create && (
          <button type="button" disabled={creation.isBusy} onClick={() => creation.perform(create)}>
            New
          </button>
        )}
      </div>
      <Problem message={creation.error} />
      <ul onPointerEnter={() => setPointedAt(true)} onPointerLeave={() => setPointedAt(false)}>
        {rows.map((row) => (
          <Row
            key={`${row.id} ${row.state}`}
            container={row}
            reading={readings.get(row.id)}
            isSelected={row.id === selectedId}
          />
        ))}
      </ul>
      {rows.length === 0 && (
        <Empty title={view.others === "ended" ? "No containers" : "Nothing is running"}>
          A request with a <code>container_auto</code> shell starts one.
        </Empty>
      )}
      <div class="bar">
        <label class="faint">
          <input
            type="checkbox"
            onChange={(event) => onView({ others: event.currentTarget.checked ? "ended" : "parked", after: "" })}
          />{" "}
          Show ended
        </label>
        {view.after && (
          <button type="button" onClick={() => onView({ ...view, after: "" })}>
            Newest
          </button>
        )}
        {others.has_more && (
          <button type="button" onClick={() => onView({ ...view, after: others.last_id ?? "" })}>
            Older
          </button>
        )}
      </div>
    </nav>
  );
}

interface RowProps {
  container: ContainerSummary;
  reading: Reading | undefined;
  isSelected: boolean;
}

function Row({ container: { id, title, state, cpus, last_active_at }, reading, isSelected }: RowProps) {
  return (
    <li>
      <a href={`#${id}`} aria-current={isSelected ? "page" : undefined} title={oneLine(title)}>
        <span class="name">{oneLine(title) || "(no name)"}</span>
        <code class="faint">{shortId(id)}</code>
        {state === "running" ? (
          <UsageMeters reading={reading} cpus={cpus} />
        ) : (
          <span class="details faint">
            <strong>{STATES[state]}</strong>, last used {formatTime(last_active_at * 1000)}
          </span>
        )}
      </a>
    </li>
  );
}
