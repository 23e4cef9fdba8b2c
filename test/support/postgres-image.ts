import { createHash } from "node:crypto";
import { pack } from "tar-stream";
import { docker } from "./engine.js";

const DOCKERFILE = `FROM node:22-bookworm-slim
RUN apt-get update \\
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends postgresql-15 \\
 && rm -rf /var/lib/apt/lists/*
ENV PATH=/usr/lib/postgresql/15/bin:$PATH PGDATA=/var/lib/postgresql/data
USER postgres
RUN initdb --auth=trust --no-sync
EXPOSE 5432
ENTRYPOINT ["postgres"]
CMD ["-c", "fsync=off"]
`;

/** Behaves as the official image does: it starts as root, seeds a temporary server, and trusts only 127.0.0.1. */
const ENTRYPOINT = `#!/bin/sh
set -e
[ "$(id -u)" != 0 ] || exec setpriv --reuid=postgres --regid=postgres --init-groups "$0" "$@"
echo "$POSTGRES_PASSWORD" > /tmp/password
initdb --auth=trust --no-sync --pwfile=/tmp/password
echo "host all all all scram-sha-256" >> "$PGDATA/pg_hba.conf"
pg_ctl -w -o "-c listen_addresses=''" start
for script in /docker-entrypoint-initdb.d/*.sql; do [ ! -e "$script" ] || psql -v ON_ERROR_STOP=1 -f "$script"; done
pg_ctl -w stop
exec postgres -c "listen_addresses=*" "$@"
`;

/** An image with Debian's PostgreSQL as its entrypoint, and Node and psql beside it. It is built once. */
export const postgresImage = () => build({ Dockerfile: DOCKERFILE });

/** The same, with a password from POSTGRES_PASSWORD, and the scripts of /docker-entrypoint-initdb.d. */
export const seedablePostgresImage = async () =>
  build({
    "entrypoint.sh": ENTRYPOINT,
    Dockerfile: `FROM ${await postgresImage()}
USER root
RUN rm -r "$PGDATA" && mkdir /docker-entrypoint-initdb.d
COPY entrypoint.sh /
HEALTHCHECK CMD pg_isready -h 127.0.0.1
ENTRYPOINT ["/entrypoint.sh"]
CMD ["-c", "fsync=off"]
`,
  });

async function build(files) {
  const hash = createHash("sha256").update(Object.values(files).join("")).digest("hex");
  const tag = `shellyard-test/postgres:${hash.slice(0, 16)}`;
  if ((await docker.listImages({ filters: { reference: [tag] } })).length > 0) return tag;
  const context = pack();
  for (const [name, content] of Object.entries(files)) context.entry({ name, mode: 0o755 }, content);
  context.finalize();
  const hasBridge = (await docker.listNetworks()).some(({ Driver }) => Driver === "bridge");
  const progress = await docker.buildImage(context, {
    t: tag,
    forcerm: true,
    networkmode: hasBridge ? "default" : "host",
  });
  const lines = await new Promise((resolve, reject) =>
    docker.modem.followProgress(progress, (error, all) => (error ? reject(error) : resolve(all))),
  );
  if (lines.some(({ error }) => error)) throw new Error(lines.map(({ stream, error }) => stream ?? error).join(""));
  return tag;
}
