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

const TAG = `shellyard-test/postgres:${createHash("sha256").update(DOCKERFILE).digest("hex").slice(0, 16)}`;

/** An image with Debian's PostgreSQL as its entrypoint, and Node and psql beside it. It is built once. */
export async function postgresImage() {
  if ((await docker.listImages({ filters: { reference: [TAG] } })).length > 0) return TAG;
  const context = pack();
  context.entry({ name: "Dockerfile" }, DOCKERFILE);
  context.finalize();
  const hasBridge = (await docker.listNetworks()).some(({ Driver }) => Driver === "bridge");
  const build = await docker.buildImage(context, {
    t: TAG,
    forcerm: true,
    networkmode: hasBridge ? "default" : "host",
  });
  const lines = await new Promise((resolve, reject) =>
    docker.modem.followProgress(build, (error, all) => (error ? reject(error) : resolve(all))),
  );
  if (lines.some(({ error }) => error)) throw new Error(lines.map(({ stream, error }) => stream ?? error).join(""));
  return TAG;
}
