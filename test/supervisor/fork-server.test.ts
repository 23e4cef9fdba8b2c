import { expect, test } from "vitest";
import { asRoot, sandboxOf } from "../support/engine.js";
import { installation } from "../support/installation.js";

const PARENT = "grep -aoE 'forker|supervisor' /proc/$PPID/cmdline";
const FORK_SERVER_PID = "$(pgrep -x forker)";

/** All that a program inherits from the shell that starts it, and that shell from its parent. */
const INHERITED = [
  "echo $0 $- $SHLVL; id; umask; nice; cat /proc/self/oom_score_adj",
  "grep -E '^(Uid|Gid|Groups|Cap...|Sig(Blk|Ign)|NoNewPrivs):' /proc/self/status",
  "env | grep -v ^SHELLYARD_COMMAND= | sort; ulimit -a | grep -v locks; ls /proc/$$/fd",
  "read -r _ _ _ _ group session _ </proc/$$/stat; echo $((group == $$)) $((session == $$))",
].join("; ");

async function newContainer(options = {}) {
  const { start, dataDir } = installation("--pool-size", "0", "--root", "allowed");
  const server = await start();
  const id = await server.create(options);
  const run = (command, more?) => server.run(id, command, more);
  return { run, inside: (script) => asRoot(sandboxOf(dataDir, id), script) };
}

/** Starts a command that keeps the fork server's shell until the file `done` exists. */
async function occupy({ run, inside }) {
  const running = run("touch busy; until [ -e done ]; do sleep 0.05; done");
  await expect.poll(() => inside("ls /mnt/data")).toContain("busy");
  return { running };
}

test.for(["oai", "root", "1234:99"])("a shell of %s is the same from the fork server as from Node", async (user) => {
  const container = await newContainer({ user });
  const forked = await container.run(`${PARENT}; ${INHERITED}`);
  const { running } = await occupy(container);
  const spawned = await container.run(`${PARENT}; ${INHERITED}; touch done`);
  await running;
  expect(forked).toMatchObject({ stdout: expect.stringMatching(/^forker\n.*\n1 1\n$/s), stderr: "" });
  expect(spawned.stdout).toBe(forked.stdout.replace("forker", "supervisor"));
});

test("a command that dies with the fork server is told why, and later ones get a new fork server", async () => {
  const container = await newContainer();
  const { running } = await occupy(container);
  await container.inside(`kill -9 ${FORK_SERVER_PID}`);
  expect(await running).toMatchObject({
    stderr: expect.stringContaining("killed because its parent process"),
    outcome: { type: "exit", exit_code: 137 },
  });
  await expect.poll(async () => (await container.run(PARENT)).stdout).toBe("forker\n");
  expect(await container.run("kill -9 $$")).toMatchObject({ stderr: "", outcome: { exit_code: 137 } });
});

test("a job that keeps killing waiting shells makes no command run twice, and starts no endless forking", async () => {
  const { run, inside } = await newContainer();
  await run("timeout 3 sh -c 'while :; do pkill -9 -x bash; sleep 0.02; done' >/dev/null 2>&1 &");
  for (let n = 0; n < 100; n++) await run(`echo ${n} >> ran`);
  await expect.poll(() => inside("pgrep -cx timeout")).toBe("0");
  expect((await run("sort ran | uniq -d; test -s ran")).stdout).toBe("");

  await expect.poll(async () => (await run(PARENT)).stdout).toBe("forker\n");
  await inside(`pkill -9 -P ${FORK_SERVER_PID}`);
  await expect.poll(() => inside(`echo ${FORK_SERVER_PID}`)).toBe("");
});

test("a root command can kill Perl by name, and times out although it has suspended its parent", async () => {
  const { run } = await newContainer({ user: "root" });
  expect((await run("pkill -f 'per[l]|serve[r]'; sleep 0.2; echo after")).stdout).toBe("after\n");
  expect(await run(`${PARENT}; kill -STOP $PPID`, { timeout_ms: 500 })).toMatchObject({
    stdout: "forker\n",
    outcome: { type: "timeout" },
  });
  expect((await run(PARENT)).stdout).toBe("forker\n");
});
