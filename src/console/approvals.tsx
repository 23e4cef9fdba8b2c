import { useRef, useState } from "preact/hooks";
import { describeCall } from "../protocol/approval-text.js";
import type { Approval } from "../protocol/approvals.js";
import type { Page } from "../protocol/common.js";
import { messageOf } from "../util/errors.js";
import { oneLine } from "../util/escape.js";
import { pluralize, shortId } from "../util/text.js";
import { formatTime } from "./format.js";
import { useApi } from "./hooks.js";
import { Problem } from "./notices.js";
import { type Attempt, type Card, useApprovalCards, useLock } from "./use-approval-cards.js";

interface Props {
  waiting: Page<Approval>;
  mayApprove: boolean;
  onDecided(): void;
}

export function Approvals({ waiting, mayApprove, onDecided }: Props) {
  const api = useApi();
  const [isPointedAt, setPointedAt] = useState(false);
  const { cards, layout, setAttempt } = useApprovalCards(waiting.data, isPointedAt);

  async function decide(id: string, approve: boolean, reason: string | null) {
    setAttempt(id, { type: "sending" });
    // Move the focus away, so that a second key press cannot decide the next request.
    document.querySelector("main")?.focus({ preventScroll: true });
    try {
      await api.json("POST", `/approvals/${id}`, { approve, reason });
      setAttempt(id, { type: approve ? "approved" : "rejected" });
    } catch (error) {
      setAttempt(id, { type: "failed", message: messageOf(error) });
    }
    onDecided();
  }

  return (
    <section
      class="approvals"
      aria-label="Approvals"
      hidden={cards.length === 0}
      onPointerEnter={() => setPointedAt(true)}
      onPointerLeave={() => setPointedAt(false)}
    >
      <h2 aria-live="polite">
        {waiting.has_more ? "More than " : ""}
        {pluralize(waiting.data.length, "call")} waiting for approval
      </h2>
      {cards.map((card) => (
        <Request
          key={card.approval.id}
          card={card}
          layout={layout}
          onDecide={mayApprove ? (approve, reason) => decide(card.approval.id, approve, reason) : undefined}
          onDismiss={() => setAttempt(card.approval.id, undefined)}
        />
      ))}
    </section>
  );
}

interface RequestProps {
  card: Card;
  layout: string;
  onDecide: ((approve: boolean, reason: string | null) => void) | undefined;
  onDismiss(): void;
}

const ENDINGS: Partial<Record<Attempt["type"], string>> = { approved: "You approved it", rejected: "You rejected it" };

/** A card that someone else has decided keeps its buttons, so that a click on one is told what happened. */
function Request({ card: { approval, isWaiting, attempt }, layout, onDecide, onDismiss }: RequestProps) {
  const { container_id, requested_by, expires_at } = approval;
  const reason = useRef<HTMLInputElement>(null);
  const isDisabled = useLock(layout) || (attempt !== undefined && attempt.type !== "failed");
  const ending = (attempt && ENDINGS[attempt.type]) ?? (isWaiting ? undefined : "No longer waiting");
  const decide = (approve: boolean) => onDecide?.(approve, reason.current?.value || null);

  return (
    <article class={ending && "over"}>
      <p class="faint">
        Asked by the key <code>{oneLine(requested_by)}</code>
        {container_id && " in "}
        {container_id && <a href={`#${container_id}`}>{shortId(container_id)}</a>}, open until{" "}
        {formatTime(expires_at * 1000)}
      </p>
      <pre>{describeCall(approval)}</pre>
      {onDecide ? (
        <div class="bar">
          {ending ? (
            <strong class="grows">{ending}</strong>
          ) : (
            <input ref={reason} class="grows" aria-label="Reason" placeholder="Reason (optional)" maxLength={10_000} />
          )}
          <button type="button" class="danger" disabled={isDisabled} onClick={() => decide(false)}>
            Reject
          </button>
          <button type="button" class="primary" disabled={isDisabled} onClick={() => decide(true)}>
            Approve
          </button>
        </div>
      ) : (
        <p class="faint">{ending ?? "Only a key with the role approver can decide it."}</p>
      )}
      {attempt?.type === "failed" && (
        <>
          <Problem message={attempt.message} />
          <button type="button" onClick={onDismiss}>
            Dismiss
          </button>
        </>
      )}
    </article>
  );
}
