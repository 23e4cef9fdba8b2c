import type { Box } from "../../client/box.js";
import { Shellyard } from "../../client/shellyard.js";
import type { Container } from "../../protocol/containers.js";
import { connect } from "../connect.js";
import type { ConnectionFlags } from "../given-url.js";
import { say } from "../print.js";
import { findId } from "../short-ids.js";

export const CONTAINER_HELP = "a container's id, a unique beginning or end of it, its name or its session key";

const WHOLE_ID = /^cntr_[0-9a-f]{48}$/;

/** Finds the container that a user means, on a running server. */
export async function openBox(flags: ConnectionFlags, given: string): Promise<Box> {
  const server = connect(flags);
  const id = WHOLE_ID.test(given)
    ? (await server.json<Container>("GET", `/containers/${given}`)).id
    : choose(await server.listAll<Container>("/containers", { status: "running" }), given);
  return Shellyard.connect({ ...server, onWarning: ({ message }) => say(`Warning: ${message}`) }).get(id);
}

function choose(containers: Container[], given: string): string {
  const [named, ...others] = containers.filter(({ name, session }) => name === given || session === given);
  if (others.length > 0)
    throw new Error(`${others.length + 1} containers are called '${given}'. Give an id from 'shellyard ps'.`);
  const ids = containers.map(({ id }) => id);
  return named?.id ?? findId(ids, given, "container", "'shellyard ps' lists them.");
}
