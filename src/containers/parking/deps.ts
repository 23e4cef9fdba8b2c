import type { Servers } from "../../peers/servers.js";
import type { Pool } from "../../sandbox/pool.js";
import type { Activator } from "../activator.js";
import type { Admission } from "../admission.js";
import type { Networks } from "../network/networks.js";
import type { OwnedContainers } from "../owned-containers.js";
import type { ParkedContainersDeps } from "./parked-containers.js";

/** What parking and waking depend on. */
export interface ParkingDeps extends ParkedContainersDeps {
  pool: Pool;
  networks: Networks;
  servers: Servers;
  owned: OwnedContainers;
  admission: Admission;
  activator: Activator;
}
