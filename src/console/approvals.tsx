import { useRef } from "preact/hooks";
import { describeCall } from "../protocol/approval-text.js";
import type { Approval } from "../protocol/approvals.js";
import { oneLine } from "../util/escape.js";
import { shortId } from "../util/text.js";
import { formatTime, plural } from "./format.js";
import { useAction, useApi } from "./hooks.js";
import { Problem } from "./notices.js";

interface Props {
  waiting: Approval[];
  hasMore: boolean;
  onDecided(): void;
}

export function Approvals({ waiting, hasMore, onDecided }: Props) {
  return (
    <section class="approvals" aria-label="Approvals" hidden={waiting.length === 0}>
      <h2 aria-live="polite">
        {hasMore ? "More than " : ""}
        {plural(waiting.length, "call")} waiting for approval
      </h2>
      {waiting.map((approval) => (
        <Request key={approval.id} approval={approval} onDecided={onDecided} />
      ))}
    </section>
  );
}

function Request({ approval, onDecided }: { approval: Approval; onDecided(): void }) {
  const { id, container_id, requested_by, expires_at } = approval;
  const api = useApi();
  const reason = useRef<HTMLInputElement>(null);
  const { isBusy, error, perform } = useAction();
  const decide = (approve: boolean) =>
    perform(async () => {
      await api.json("POST", `/approvals/${id}`, { approve, reason: reason.current?.value || null });
      // Move the focus away, so that a second key press cannot decide the next request.
      document.querySelector("main")?.focus();
      onDecided();
    });

  return (
    <article>
      <p class="faint">
        Asked by the key <code>{oneLine(requested_by)}</code>
        {container_id && " in "}
        {container_id && <a href={`#${container_id}`}>{shortId(container_id)}</a>}, open until{" "}
        {formatTime(expires_at * 1000)}
      </p>
      <pre>{describeCall(approval)}</pre>
      <div class="bar">
        <input ref={reason} aria-label="Reason" placeholder="Reason (optional)" maxLength={10_000} />
        <button type="button" class="danger" disabled={isBusy} onClick={() => decide(false)}>
          Reject
        </button>
        <button type="button" class="primary" disabled={isBusy} onClick={() => decide(true)}>
          Approve
        </button>
      </div>
      <Problem message={error} />
    </article>
  );
}
