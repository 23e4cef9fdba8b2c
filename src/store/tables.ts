import type { Kysely } from "kysely";
import type { Approval } from "../protocol/approvals.js";

/** Times are milliseconds since 1970. JSON is stored as text, which escapes the NUL that both databases mishandle. */

export interface ContainerRow {
  id: string;
  tenant: string;
  name: string;
  /** `lost` is expired for another reason than time. */
  status: "running" | "parked" | "expired" | "lost";
  config: string;
  /** Empty for a parked container whose files are in its blob. */
  sandbox_id: string;
  /** The server that holds the sandbox's channel, or that last did. */
  owner: string;
  created_at: number;
  last_active_at: number;
  /** For a running container its idle deadline, and for a parked one its end. Otherwise when the row is deleted. */
  expires_at: number;
  /** A tenant has one container for each session key, and one for each conversation. */
  session: string | null;
  conversation_id: string | null;
  /** A JSON list of `[key, value]`, in which a query can find a pair as text. */
  metadata: string;
  parked_bytes: number;
  /** What the server keeps of a parked container. Its config says what is where. */
  blob_id: string | null;
}

/** It is kept for as long as the container's turn log is. */
export interface DeletedContainerRow {
  id: string;
  tenant: string;
  /** The container as the console showed it, in JSON. */
  summary: string;
  deleted_at: number;
}

export interface PreviewRow {
  id: string;
  tenant: string;
  container_id: string;
  port: number;
  /** The link ends with the key that made it. */
  key_id: string;
  created_at: number;
  expires_at: number;
}

export interface ContainerFileRow {
  id: string;
  container_id: string;
  path: string;
  source: "user" | "assistant";
  created_at: number;
}

/** A copy of a file as it was when an answer cited it. Its blob has the same id. */
export interface CitedFileRow extends ContainerFileRow {
  bytes: number;
  sha256: string;
}

export interface ResponseRow {
  id: string;
  tenant: string;
  /** The server that is running it; null once it has ended. */
  owner: string | null;
  previous_id: string | null;
  container_id: string | null;
  status: string | null;
  /** The response object, without its output. */
  body: string;
  expires_at: number;
}

export interface ItemRow {
  /** A response or a conversation. */
  parent_id: string;
  position: number;
  id: string;
  tenant: string;
  side: "input" | "output";
  body: string;
}

/** A short form of a large item, which a turn reads in its place once the item is old. */
export interface ItemDigestRow extends Pick<ItemRow, "parent_id" | "position"> {
  digest: string;
}

/** The output of a command whose call is still running. The call's item takes it over at its end. */
export interface CommandOutputRow {
  response_id: string;
  command_index: number;
  item_id: string;
  body: string;
}

export interface EventRow {
  response_id: string;
  sequence_number: number;
  body: string;
}

/**
 * Maps an id that a client replays to its container and provider state. It holds no conversation text, so it is kept
 * for `store: false` too.
 */
export interface HandleRow {
  /** A call id, or a message's id. */
  id: string;
  tenant: string;
  step: string;
  container_id: string | null;
  carry: string | null;
  expires_at: number;
}

export interface ConversationRow {
  id: string;
  tenant: string;
  metadata: string;
  created_at: number;
  changed_at: number;
  /** Counts the deletions of items, so that a server can tell whether what it has cached still holds. */
  deletions: number;
}

export interface FileRow {
  id: string;
  tenant: string;
  filename: string;
  purpose: string;
  bytes: number;
  created_at: number;
  expires_at: number | null;
}

export interface SnapshotRow {
  id: string;
  tenant: string;
  name: string | null;
  bytes: number;
  created_at: number;
  expires_at: number | null;
  /** The container that it was taken of, as JSON. One that was imported has none. */
  source: string | null;
}

export interface SkillRow {
  id: string;
  tenant: string;
  default_version: number;
  /** Numbers are not reused after a deletion. */
  last_issued_version: number;
  created_at: number;
}

export interface SkillVersionRow {
  id: string;
  skill_id: string;
  version: number;
  name: string;
  description: string;
  /** Null until a version that an older Shellyard stored has been measured. */
  bytes: number | null;
  created_at: number;
}

export interface IdempotencyRow {
  tenant: string;
  key_hash: string;
  fingerprint: string;
  /** The id of what the request makes, chosen before it starts. */
  subject_id: string;
  /** The sealed answer, once there is one. */
  answer: string | null;
  /** The server that is making an attempt now, where there are several. */
  owner: string | null;
  expires_at: number;
}

/** A plain request whose response has begun to run commands, and whose client has not had the answer. */
export interface UnansweredRow {
  response_id: string;
  tenant: string;
  fingerprint: string;
  container_id: string | null;
  /** The server on which the client still waits; null once it has gone. */
  owner: string | null;
  started_at: number;
  expires_at: number;
}

export interface KeyRow {
  id: string;
  hash: string;
  name: string;
  tenant: string;
  role: "user" | "approver" | "monitor";
  settings: string;
  created_at: number;
  revoked_at: number | null;
}

export interface ApprovalRow {
  id: string;
  tenant: string;
  mode: Approval["mode"];
  status: Approval["status"];
  /** 1 once the decision has been acted on. */
  taken: number;
  call_id: string;
  call: string;
  container_id: string | null;
  response_id: string | null;
  resumption: string | null;
  /** The server that asked. */
  owner: string | null;
  requested_by: string;
  decided_by: string | null;
  reason: string | null;
  created_at: number;
  decided_at: number | null;
  expires_at: number;
}

export interface ServerRow {
  id: string;
  url: string;
  expires_at: number;
}

export interface Tables {
  servers: ServerRow;
  rate_limits: { key_id: string; restored_at: number };
  keys: KeyRow;
  approvals: ApprovalRow;
  meta: { key: string; value: string };
  containers: ContainerRow;
  deleted_containers: DeletedContainerRow;
  previews: PreviewRow;
  container_files: ContainerFileRow;
  cited_files: CitedFileRow;
  responses: ResponseRow;
  items: ItemRow;
  item_digests: ItemDigestRow;
  command_outputs: CommandOutputRow;
  events: EventRow;
  handles: HandleRow;
  conversations: ConversationRow;
  files: FileRow;
  snapshots: SnapshotRow;
  skills: SkillRow;
  skill_versions: SkillVersionRow;
  idempotency: IdempotencyRow;
  unanswered_requests: UnansweredRow;
}

export type Database = Kysely<Tables>;
