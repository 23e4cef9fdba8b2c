import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { chmodSync } from "node:fs";
import { connect, createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { onTestFinished } from "vitest";
import { psql } from "../support/backend.js";
import { folderWith } from "../support/folder.js";
import { freePort } from "../support/free-port.js";

const asPostgres = (...words) =>
  execFileSync("setpriv", ["--reuid", "postgres", "--regid", "postgres", "--clear-groups", ...words], { cwd: "/" });

/** A PostgreSQL primary, and a standby that has every commit before it is acknowledged. */
export async function primaryAndStandby() {
  const folder = folderWith();
  chmodSync(folder, 0o777);
  const start = async (name) => {
    const [dir, port] = [`${folder}/${name}`, await freePort()];
    asPostgres("pg_ctl", "start", "-D", dir, "-l", `${dir}.log`, "-o", `-p ${port} -k '' -c fsync=off`);
    onTestFinished(() => void asPostgres("pg_ctl", "stop", "-D", dir, "-m", "immediate"));
    return {
      port,
      url: `postgres://postgres@127.0.0.1:${port}/postgres`,
      promote: () => asPostgres("pg_ctl", "promote", "-D", dir),
    };
  };
  asPostgres("initdb", "--auth", "trust", "--no-sync", `${folder}/primary`);
  const primary = await start("primary");
  asPostgres("pg_basebackup", "-d", primary.url, "-D", `${folder}/standby`, "-R", "--no-sync", "--checkpoint", "fast");
  const standby = await start("standby");
  psql(primary.url, "alter system set synchronous_standby_names = '*'");
  psql(primary.url, "select pg_reload_conf()");
  return { primary, standby };
}

/** The address that a database's clients know, which a failover moves. */
export async function movableAddress(port) {
  const pairs = new Set();
  const address = { port, connectMs: 0 };
  const proxy = createServer(async (client) => {
    client.on("error", () => {});
    await sleep(address.connectMs);
    const database = connect(address.port, "127.0.0.1");
    pairs.add([client, database]);
    for (const [from, to] of [
      [client, database],
      [database, client],
    ])
      from.on("error", () => {}).pipe(to);
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    proxy.close();
    for (const socket of [...pairs].flat()) socket.destroy();
  });
  return {
    url: `postgres://postgres@127.0.0.1:${proxy.address().port}/postgres`,
    /** New connections go there. */
    moveTo: (port) => Object.assign(address, { port }),
    slowConnects: (connectMs) => Object.assign(address, { connectMs }),
    /** The connections that are open stay so, and carry nothing more. */
    silence: () => {
      for (const socket of [...pairs].flat()) socket.unpipe().pause();
    },
  };
}
