import { cpSync } from "node:fs";
import { seedablePostgresImage } from "../support/postgres-image.js";

/** Images that every engine of the tests has, in place of those from Docker Hub. */
export const imageStandIns = async () => ({
  "node:22": "node:22-bookworm-slim",
  "postgres:16": await seedablePostgresImage(),
});

/** Puts the reader in a copy of the example project, with stand-ins for its images and its registry. */
export async function enterCiProject({ folder, standIns, env }, internet) {
  cpSync("examples/ci-job", folder, { recursive: true });
  Object.assign(standIns, await imageStandIns());
  Object.assign(env, internet);
}

export const PASSING_REPORT = /<!-- pass 2 -->\s+<!-- fail 0 -->/;
