import { useCallback, useEffect, useState } from "preact/hooks";
import type { KeyInfo, Overview } from "../protocol/watching.js";
import { oneLine } from "../util/escape.js";
import { Approvals } from "./approvals.js";
import { ContainerList, type View } from "./container-list.js";
import { pollMs, useLoaded, usePageVisible, useSelectedId } from "./hooks.js";
import { Empty, Problem } from "./notices.js";
import { SessionView } from "./session/session-view.js";

/** A hidden tab goes on asking, more slowly, for the count in its title. */
const HIDDEN_SLOWDOWN = 3;

export function Dashboard({ onSignOut }: { onSignOut(): void }) {
  const selectedId = useSelectedId();
  const [view, setView] = useState<View>({ others: "parked", after: "" });
  const slowdown = usePageVisible() ? 1 : HIDDEN_SLOWDOWN;
  const every = useCallback((last: Overview | undefined) => slowdown * pollMs(last?.key), [slowdown]);
  const path = `/overview?others=${view.others}${view.after && `&after=${view.after}`}`;
  const { data: overview, error, reload } = useLoaded<Overview>(path, every);
  useCountInTitle(overview?.approvals);

  return (
    <div class="dashboard">
      <header>
        <h1>
          <img src="icon.svg" alt="" /> Shellyard
        </h1>
        {overview && <SignedIn {...overview.key} />}
        <button type="button" onClick={onSignOut}>
          Sign out
        </button>
      </header>
      {overview && <Approvals waiting={overview.approvals} mayApprove={overview.key.may.approve} onDecided={reload} />}
      {overview && (
        <ContainerList overview={overview} selectedId={selectedId} view={view} onView={setView} onCreated={reload} />
      )}
      <main tabIndex={-1}>
        <Problem message={error && `${error} Trying again.`} />
        {overview && selectedId && (
          <SessionView
            key={selectedId}
            id={selectedId}
            listed={[...overview.running, ...overview.others.data].find(({ id }) => id === selectedId)}
            keyInfo={overview.key}
            onDeleted={reload}
          />
        )}
        {!selectedId && (
          <Empty title="No session is open">Choose a container to follow its transcript and get its files.</Empty>
        )}
      </main>
    </div>
  );
}

const SignedIn = ({ name, tenant, role }: KeyInfo) => (
  <p class="faint">
    Signed in as <strong>{oneLine(name)}</strong>, {role} of the tenant {oneLine(tenant)}
  </p>
);

function useCountInTitle(waiting: Overview["approvals"] | undefined): void {
  const count = waiting?.data.length ? `(${waiting.data.length}${waiting.has_more ? "+" : ""}) ` : "";
  useEffect(() => {
    document.title = `${count}Shellyard`;
    return () => {
      document.title = "Shellyard";
    };
  }, [count]);
}
