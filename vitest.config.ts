import { defineConfig } from "vitest/config";

/** These need no engine. */
const UNIT_TESTS = "test/**/*.unit.test.ts";
const ENGINE_SETUP = "test/support/global-setup.ts";

// Files share their modules, since loading the server anew for each would be a tenth of the run.
const shared = {
  isolate: false,
  globalSetup: [ENGINE_SETUP],
  unstubEnvs: true,
  restoreMocks: true,
  testTimeout: 90_000,
  hookTimeout: 120_000,
  expect: { poll: { timeout: 30_000 } },
};
const project = (name: string, include: string[], more = {}) => ({ test: { ...shared, name, include, ...more } });
const suites = (...names: string[]) => names.map((name) => `test/${name}.test.ts`);

/** These pass on SQLite, and again on PostgreSQL. */
const STORE_SUITES = suites(
  "store/*",
  "api/responses",
  "responses/{background,history,history.unit,session-key}",
  "uploads/{files,skills,quota}",
  "containers/{files,cited-files,changes,parking-rules,previews}",
  "approvals/{client,operator}",
  "recovery/{idempotency,long-runs}",
  "access/keys",
  "security/tenants",
  "backup/backup",
);

/** These pass on Docker in `main`, and again on Kubernetes. */
const RUNTIME_SUITES = suites(
  "sandbox/runtime",
  "supervisor/{stateless,persistent,ordinary-programs}",
  "agent/pictures",
  "commands/processes",
  "security/secrets",
  "containers/parking",
);

/** How many times longer than usual the engine of `scripts/engines` may take. */
const SLOWDOWN = Number(process.env.TEST_SLOWDOWN ?? 1);
const slowed = {
  testTimeout: SLOWDOWN * shared.testTimeout,
  hookTimeout: SLOWDOWN * shared.hookTimeout,
  expect: { poll: { timeout: SLOWDOWN * shared.expect.poll.timeout } },
};

/** These pass on each of those engines. One that is not slow also gets the library's. */
const ENGINE_SUITES = suites(
  "engines/*",
  "sandbox/runtime",
  "supervisor/{stateless,persistent,limits}",
  "recovery/{server-death,sandbox-failure}",
  "containers/parking",
  "commands/processes",
  ...(SLOWDOWN === 1 ? ["cli/run", "client/{cleanup,services,users}", "security/secrets"] : []),
);

export default defineConfig({
  test: {
    // Tests wait for the engine about as long as they compute, so two cores keep three workers busy.
    maxWorkers: 3,
    projects: [
      project("unit", [UNIT_TESTS], { globalSetup: [] }),
      project("main", ["{test,examples}/**/*.test.ts"], {
        exclude: [
          UNIT_TESTS,
          "test/{clients,python,gvisor,install,compose,peers,postgres,cluster,engines,limits,manual,real-models}/**",
        ],
      }),
      project("limits", suites("limits/*")),
      project("gvisor", suites("gvisor/*")),
      project("install", suites("install/*"), { hookTimeout: 600_000 }),
      project("compose", suites("compose/*"), { hookTimeout: 600_000, testTimeout: 180_000 }),
      project("clients", suites("clients/*", "python/*")),
      project("manual", suites("manual/*"), { exclude: [UNIT_TESTS], testTimeout: 600_000 }),
      project("models", suites("real-models/*"), { hookTimeout: 900_000, testTimeout: 600_000 }),
      project(
        "postgres",
        [...STORE_SUITES, ...suites("peers/{forwarding,failover,parking,stepping-in}", "postgres/*")],
        {
          env: { TEST_STORE: "postgres" },
        },
      ),
      project("pgbouncer", suites("store/*", "api/responses", "backup/backup", "peers/forwarding", "postgres/starts"), {
        env: { TEST_STORE: "postgres", TEST_DATABASE_URL: process.env.TEST_POOLER_URL },
      }),
      project("engines", ENGINE_SUITES, slowed),
      project("missing-limits", suites("engines/missing-limits/*"), { ...slowed, globalSetup: [] }),
      project(
        "kubernetes",
        [...RUNTIME_SUITES, ...suites("cluster/*", "peers/{kill-under-load,parking,stepping-in}")],
        {
          env: { TEST_STORE: "postgres", TEST_RUNTIME: "kubernetes" },
          globalSetup: [ENGINE_SETUP, "test/cluster/global-setup.ts"],
        },
      ),
    ],
  },
});
