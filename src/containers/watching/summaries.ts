import { type Page, toPage } from "../../protocol/common.js";
import { errors, REMOVED_FROM_ENGINE } from "../../protocol/errors.js";
import type { ContainerSummary, OverviewQuery } from "../../protocol/watching.js";
import type { Store } from "../../store/store.js";
import type { ContainerRow, DeletedContainerRow } from "../../store/tables.js";
import { storedConfig, toContainerObject } from "../config.js";

const PAGE_SIZE = 50;

export function toSummary(row: ContainerRow): ContainerSummary {
  const { title, fate } = storedConfig(row);
  return {
    ...toContainerObject(row),
    state: row.status,
    title: (row.name === "auto" && (row.session ?? title)) || row.name,
    ...(row.status === "expired" && { ending: "The container has expired." }),
    ...(row.status === "lost" && { ending: `The container is lost. Its sandbox ${fate ?? REMOVED_FROM_ENGINE}.` }),
  };
}

/** What is kept of a container that is deleted, so that its transcript can be found and a 404 can say why. */
export function toDeletedRow(row: ContainerRow): DeletedContainerRow {
  const { parked_until: _, parked_bytes: __, ...summary } = toSummary(row);
  return { id: row.id, tenant: row.tenant, summary: JSON.stringify(summary), deleted_at: Date.now() };
}

const fromDeletedRow = ({ summary }: DeletedContainerRow): ContainerSummary => ({
  ...JSON.parse(summary),
  status: "expired",
  state: "deleted",
  ending: "The container was deleted.",
});

export async function findSummary(store: Store, tenant: string, id: string): Promise<ContainerSummary> {
  const row = await store.containers.find(tenant, id);
  if (row) return toSummary(row);
  const deleted = await store.deletedContainers.find(tenant, id);
  if (!deleted) throw errors.notFound("Container", id);
  return fromDeletedRow(deleted);
}

/** A page of the containers that do not run, newest first. */
export async function listOthers(
  store: Store,
  tenant: string,
  { others, after }: OverviewQuery,
): Promise<Page<ContainerSummary>> {
  const page = { limit: PAGE_SIZE, order: "desc", after } as const;
  const rows = await store.containers.withStatus(tenant, others === "parked" ? ["parked"] : ["expired", "lost"], page);
  const deleted = others === "parked" ? [] : await store.deletedContainers.list(tenant, page);
  const all = [...rows.map(toSummary), ...deleted.map(fromDeletedRow)];
  return toPage(
    all.sort((a, b) => (a.id > b.id ? -1 : 1)),
    PAGE_SIZE,
  );
}
