const pg = require("pg");

exports.options = {
  image: process.env.POSTGRES_IMAGE,
  service: true,
  ports: [5432],
  env: { POSTGRES_PASSWORD: "test" },
  files: [{ source: "init.sql", target: "/docker-entrypoint-initdb.d/init.sql" }],
};

exports.query = async ({ host, port }, text, password = "test") => {
  const client = new pg.Client({ host, port, user: "postgres", password });
  await client.connect();
  return (await client.query(text).finally(() => client.end())).rows;
};

/** Resolves only when two workers are at it together. */
exports.meetOtherWorker = async (address) => {
  await exports.query(address, `insert into arrivals values (${process.pid})`);
  while ((await exports.query(address, "select distinct worker from arrivals")).length < 2);
};
