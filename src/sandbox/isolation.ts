import { quote } from "../util/shell-quote.js";
import type { Claim } from "./image-pool.js";
import type { Launcher } from "./launcher.js";
import type { Runtime, SandboxSpec } from "./runtime.js";
import { TOOLS_IMAGE, tool } from "./supervisor-setup.js";

const PORT = 18_081;
const CONNECT_TIMEOUT_MS = 2000;

const SPEC: SandboxSpec = {
  image: TOOLS_IMAGE,
  memoryBytes: 256 << 20,
  cpus: 1,
  processes: 512,
  diskBytes: 1 << 30,
  root: false,
};

const ADVICE =
  "Apply deploy/kubernetes/network-policy.yaml, with a network plugin that enforces it. To run sandboxes that can reach the cluster's network, set accept_open_network.";

const node = (script: string): string => `${tool("node").join(" ")} -e ${quote(script)}`;

const LISTEN = `${node(`net.createServer((socket) => socket.on("error", () => {}).end("here")).listen(${PORT}, () => fs.writeFileSync("up", ""))`)} >/dev/null 2>&1 &
until [ -e up ]; do sleep 0.05; done`;

const connectCommand = (address: string): string =>
  node(`const say = (word) => { console.log(word); process.exit(); };
    setTimeout(say, ${CONNECT_TIMEOUT_MS}, "closed");
    net.connect(${PORT}, ${JSON.stringify(address)}).on("data", () => say("open")).on("error", () => say("closed"))`);

/**
 * Checks that the NetworkPolicy is enforced, since a cluster accepts one that nothing enforces. A sandbox and a pod
 * outside the policy each try to connect to the other. A third pod is the control: it shows that a connection can
 * succeed.
 */
export async function checkIsolation(runtime: Runtime, launcher: Launcher): Promise<void> {
  if (!runtime.addressOf) return;
  const addressOf = runtime.addressOf.bind(runtime);
  const [sandbox, outsider, control] = [false, true, true].map((isOutsideNetworkPolicy) =>
    launcher.start({ ...SPEC, isOutsideNetworkPolicy }),
  ) as [Claim, Claim, Claim];
  const reaches = async (from: Claim, to: Claim) =>
    (await run(from, connectCommand(await addressOf(to.sandbox.id)))) === "open";
  try {
    await Promise.all([run(sandbox, LISTEN), run(outsider, LISTEN), control.started]);
    const [out, into, controlConnects] = await Promise.all([
      reaches(sandbox, outsider),
      reaches(outsider, sandbox),
      reaches(control, outsider),
    ]);
    if (out || into)
      throw new Error(
        `The NetworkPolicy is not enforced: a sandbox ${out ? "reached" : "was reached by"} another pod. ${ADVICE}`,
      );
    if (!controlConnects)
      throw new Error(
        `The NetworkPolicy cannot be checked, as the pods with the role network-check cannot reach each other. ${ADVICE}`,
      );
  } finally {
    for (const claim of [sandbox, outsider, control]) launcher.discard(claim);
  }
}

async function run({ sandbox, started }: Claim, command: string): Promise<string> {
  await started;
  const { stdout, stderr, outcome } = await sandbox.runOwn(command);
  if (outcome.type !== "exit" || outcome.exit_code !== 0)
    throw new Error(`The check of the NetworkPolicy did not run. ${stderr.trim()}`);
  return stdout.trim();
}
