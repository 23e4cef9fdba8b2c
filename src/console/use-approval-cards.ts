import { useEffect, useRef, useState } from "preact/hooks";
import type { Approval } from "../protocol/approvals.js";

/** Long enough to see that something has moved, and to hold back a click. */
const LOCK_MS = 800;

/** What has come of this page's own click on a card. */
export type Attempt = { type: "sending" } | { type: "approved" | "rejected" } | { type: "failed"; message: string };

export interface Card {
  approval: Approval;
  isWaiting: boolean;
  attempt: Attempt | undefined;
}

/**
 * The approvals to show. Cards are only added at the end, and one that no longer waits keeps its place while the pointer is
 * near or it has something to say. `layout` changes whenever a card may have moved.
 */
export function useApprovalCards(waiting: Approval[], isPointedAt: boolean) {
  const shown = useRef({ approvals: [] as Approval[], removals: 0 }).current;
  const [attempts, setAttempts] = useState<Record<string, Attempt | undefined>>({});

  const isWaiting = ({ id }: Approval) => waiting.some((other) => other.id === id);
  const hasNews = ({ id }: Approval) => attempts[id]?.type === "sending" || attempts[id]?.type === "failed";
  const kept = shown.approvals.filter((approval) => isPointedAt || isWaiting(approval) || hasNews(approval));
  shown.removals += shown.approvals.length - kept.length;
  shown.approvals = [...kept, ...waiting.filter(({ id }) => !kept.some((other) => other.id === id))];

  const cards = shown.approvals.map(
    (approval): Card => ({ approval, isWaiting: isWaiting(approval), attempt: attempts[approval.id] }),
  );
  const failed = cards.filter(({ attempt }) => attempt?.type === "failed").map(({ approval }) => approval.id);
  return {
    cards,
    layout: [shown.removals, ...failed].join(),
    setAttempt: (id: string, attempt: Attempt | undefined) => setAttempts((all) => ({ ...all, [id]: attempt })),
  };
}

/** True for a moment after a card has appeared, and after each change of the layout. */
export function useLock(layout: string): boolean {
  const [settled, setSettled] = useState<string>();
  useEffect(() => {
    const timer = setTimeout(() => setSettled(layout), LOCK_MS);
    return () => clearTimeout(timer);
  }, [layout]);
  return settled !== layout;
}
