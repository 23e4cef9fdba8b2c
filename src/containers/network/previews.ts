import { createHmac } from "node:crypto";
import type { Duplex } from "node:stream";
import type { Caller } from "../../access/caller.js";
import type { Keys } from "../../access/keys.js";
import type { Peers } from "../../peers/peers.js";
import { ApiError, errors } from "../../protocol/errors.js";
import { newId, unixSeconds } from "../../protocol/ids.js";
import {
  type CreatePreviewRequest,
  DEFAULT_PREVIEW_SECONDS,
  type Preview,
  type PreviewHost,
} from "../../protocol/previews.js";
import type { Store } from "../../store/store.js";
import type { PreviewRow } from "../../store/tables.js";
import { sha256 } from "../../util/seal.js";
import { Waiters } from "../../util/waiters.js";
import type { Containers } from "../containers.js";
import { connectToPort } from "./ports.js";

const MAX_LINKS = 100;
/** A visitor who does not read can cost the server a channel's window for each connection. */
const MAX_CONNECTIONS = 128;
const CONNECTION_WAIT_MS = 30_000;
/** The store is asked again this often, since a link can be revoked on another server. */
const RECHECK_MS = 2000;

const TOKEN = /^([0-9a-f]{32})\.[\w-]{43}$/;

/** A link, without the URL, which depends on how the server is reached. */
export type Link = Omit<Preview, "url">;

/** A visitor's right to reach one port, which is used in the name of the key that made the link. */
export interface Grant {
  row: PreviewRow;
  caller: Caller;
}

interface Deps {
  store: Store;
  containers: Containers;
  peers: Peers;
  keys: Keys;
}

/** Links that let a browser without a key reach one port of a container, until they expire or are revoked. */
export class Previews {
  private readonly connections = new Map<string, number>();
  private readonly waiters = new Waiters();

  constructor(private readonly deps: Deps) {}

  async create({ tenant, keyId }: Caller, containerId: string, request: CreatePreviewRequest): Promise<Link> {
    if ((await this.list(tenant, containerId)).length >= MAX_LINKS)
      throw errors.conflict("limit_exceeded", `A container can have ${MAX_LINKS} previews. Delete one first.`);
    const now = Date.now();
    const row = {
      id: newId("preview"),
      tenant,
      container_id: containerId,
      port: request.port,
      key_id: keyId,
      created_at: now,
      expires_at: now + 1000 * (request.expires_after?.seconds ?? DEFAULT_PREVIEW_SECONDS),
    };
    await this.deps.store.previews.insert(row);
    return this.present(row);
  }

  /** Leaves out the links of a key that has been revoked, which no longer work. */
  async list(tenant: string, containerId: string): Promise<Link[]> {
    const { containers, store, keys } = this.deps;
    if (!(await containers.isAlive(tenant, containerId))) await containers.explainAbsence(tenant, containerId);
    const links: Link[] = [];
    for (const row of await store.previews.list(containerId))
      if (await keys.callerBy("id", row.key_id)) links.push(this.present(row));
    return links;
  }

  async delete(tenant: string, containerId: string, id: string): Promise<void> {
    const { previews } = this.deps.store;
    const row = await previews.find(id);
    if (row?.tenant !== tenant || row.container_id !== containerId) throw errors.notFound("Preview", id);
    await previews.delete(id);
  }

  /** Resolves with nothing unless the token is that of a live link to this host. */
  async check(token: string, { containerId, port }: PreviewHost): Promise<Grant | undefined> {
    const id = `prev_${TOKEN.exec(token)?.[1]}`;
    // Only hashes are compared, so the time that it takes says nothing of a token.
    const grant = sha256(token) === sha256(this.tokenOf(id)) ? await this.findGrant(id) : undefined;
    return grant?.row.container_id === containerId && grant.row.port === port ? grant : undefined;
  }

  /** The connection is cut when the link ends. */
  async connect({ row, caller }: Grant): Promise<Duplex> {
    const { containers, peers } = this.deps;
    const { id, tenant, container_id: containerId, port } = row;
    const leave = await this.takePlace(containerId);
    const open = () => containers.open(caller, containerId);
    const tunnel = await connectToPort(open, peers, { tenant, containerId, port }).catch((error) => {
      leave();
      throw error;
    });

    const recheck = async () => {
      // A database that is away for a moment revokes nothing.
      const isLive = await this.findGrant(id).catch(() => Date.now() < row.expires_at);
      if (!isLive) tunnel.destroy();
    };
    const timer = setInterval(recheck, RECHECK_MS).unref();
    const onClose = () => {
      clearInterval(timer);
      leave();
    };
    if (tunnel.destroyed) onClose();
    else tunnel.on("close", onClose);
    return tunnel;
  }

  private async findGrant(id: string): Promise<Grant | undefined> {
    const row = await this.deps.store.previews.find(id);
    const caller = row && (await this.deps.keys.callerBy("id", row.key_id));
    return row && caller && { row, caller };
  }

  /** Resolves with the function that gives the place back. */
  private async takePlace(containerId: string): Promise<() => void> {
    const { connections, waiters } = this;
    const count = () => connections.get(containerId) ?? 0;
    for (const giveUpAt = Date.now() + CONNECTION_WAIT_MS; count() >= MAX_CONNECTIONS; ) {
      const message = `The container's previews have ${MAX_CONNECTIONS} open connections, which is the limit. Close some.`;
      if (Date.now() >= giveUpAt) throw new ApiError(429, "capacity_exceeded", message);
      await waiters.wait(giveUpAt - Date.now());
    }
    connections.set(containerId, count() + 1);
    return () => {
      if (count() > 1) connections.set(containerId, count() - 1);
      else connections.delete(containerId);
      waiters.wake();
    };
  }

  /** It is derived and not stored, so that a list can show each link again. */
  private tokenOf(id: string): string {
    const signature = createHmac("sha256", `preview:${this.deps.store.secret}`).update(id).digest("base64url");
    return `${id.replace("prev_", "")}.${signature}`;
  }

  private present({ id, container_id, port, created_at, expires_at }: PreviewRow): Link {
    return {
      id,
      object: "container.preview",
      container_id,
      port,
      token: this.tokenOf(id),
      created_at: unixSeconds(created_at),
      expires_at: unixSeconds(expires_at),
    };
  }
}
