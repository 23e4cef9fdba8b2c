import type { DiskReserve } from "../store/data-dir/disk-reserve.js";
import type { Route } from "./route.js";

/** On a full disk, a request that stores something new is refused, and one that frees space may use the reserve. */
export function checkDisk(disk: DiskReserve | undefined, route: Pick<Route, "method" | "storesNothingNew">): void {
  if (route.method === "delete" || route.storesNothingNew) disk?.makeRoom();
  else if (route.method !== "get") disk?.assertWhole();
}
