import { createHmac } from "node:crypto";
import type { Duplex } from "node:stream";
import type { Caller } from "../../access/caller.js";
import type { ContainerTokens } from "../../access/container-tokens.js";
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
import type { Settings } from "../../settings/schema.js";
import type { Store } from "../../store/store.js";
import type { PreviewRow } from "../../store/tables.js";
import { sha256 } from "../../util/hash.js";
import { Waiters } from "../../util/waiters.js";
import { storedConfig } from "../config.js";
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

/** A visitor's right to reach one port, which is used in the name of the key that gave it. */
export interface Grant {
  caller: Caller;
  containerId: string;
  port: number;
  expiresAt: number;
  /** Asks whether it has been revoked since. */
  isLive(): Promise<boolean>;
}

interface Deps {
  store: Store;
  containers: Containers;
  peers: Peers;
  keys: Keys;
  tokens: ContainerTokens;
  settings: Settings;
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

  /** Resolves with nothing unless the token is that of a live link to this host, or of all its container's ports. */
  async check(token: string, host: PreviewHost): Promise<Grant | undefined> {
    const { containerId, port } = host;
    const holder = await this.deps.tokens.check("ports", containerId, token);
    if (holder) return this.grantTo(holder, host);
    const id = `prev_${TOKEN.exec(token)?.[1]}`;
    // Only hashes are compared, so the time that it takes says nothing of a token.
    const grant = sha256(token) === sha256(this.tokenOf(id)) ? await this.findGrant(id) : undefined;
    return grant?.containerId === containerId && grant.port === port ? grant : undefined;
  }

  /** For a visitor with no token. The port is then used in the name of the key that created the container. */
  async checkPublic(host: PreviewHost): Promise<Grant | undefined> {
    const { settings, store, keys } = this.deps;
    const row = settings.e2b_public_ports ? await store.containers.findInAnyTenant(host.containerId) : undefined;
    const { hasPublicPorts, keyIds: [creator] = [] } = (row && storedConfig(row).e2b) ?? {};
    const caller = hasPublicPorts && creator ? await keys.callerBy("id", creator) : undefined;
    return caller && this.grantTo(caller, host);
  }

  /** The connection is cut when the link ends. */
  async connect({ caller, containerId, port, expiresAt, isLive }: Grant): Promise<Duplex> {
    const { containers, peers } = this.deps;
    const leave = await this.takePlace(containerId);
    const open = () => containers.open(caller, containerId);
    const tunnel = await connectToPort(open, peers, { tenant: caller.tenant, containerId, port }).catch((error) => {
      leave();
      throw error;
    });

    const recheck = async () => {
      // A database that is away for a moment revokes nothing.
      if (!(await isLive().catch(() => Date.now() < expiresAt))) tunnel.destroy();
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
    const isLive = async () => Boolean(await this.findGrant(id));
    return (
      row && caller && { caller, containerId: row.container_id, port: row.port, expiresAt: row.expires_at, isLive }
    );
  }

  private grantTo(caller: Caller, { containerId, port }: PreviewHost): Grant {
    const isLive = async () => Boolean(await this.deps.keys.callerBy("id", caller.keyId));
    return { caller, containerId, port, expiresAt: Date.now() + 1000 * DEFAULT_PREVIEW_SECONDS, isLive };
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
