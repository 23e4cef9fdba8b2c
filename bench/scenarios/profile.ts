import { shellyard } from "../contenders/shellyard.js";
import { calm, repeat, timed } from "../measure.js";
import { cpuMs, MB, pidsOf } from "../processes.js";
import { type Bench, echoHi, warmServer } from "./scenario.js";

/** What a supervisor's children used is counted for the commands, once they have ended. */
function cpuByParty(): Record<string, number> {
  const supervisors = pidsOf(/^\/\.shellyard.*supervisor\.cjs/);
  const forkServers = pidsOf(/^\/\.shellyard.*\0forker\0/);
  return {
    Client: cpuMs([process.pid]),
    Server: cpuMs(pidsOf(/main\.js.serve/)),
    Engine: cpuMs(pidsOf(/^[\w/]*(dockerd|containerd)/)),
    Supervisor: cpuMs(supervisors),
    Commands: cpuMs([...pidsOf(/^bash.--norc/), ...forkServers]) + cpuMs([...supervisors, ...forkServers], "children"),
  };
}

/** Where the CPU time of the work with the least to spare goes. */
export async function profile({ report, scratchDir, scaled }: Bench): Promise<void> {
  await using server = await warmServer({ scratchDir, scaled }, { pool_size: 0 });
  const stateless = await shellyard(server).create();
  const persistent = await shellyard(server, { shell_mode: "persistent" }).create();

  async function account(work: string, count: number, once: () => Promise<unknown>) {
    await calm();
    const before = cpuByParty();
    await repeat(count, () => timed(once));
    const spent = Object.entries(cpuByParty()).map(([party, ms]) => [party, (ms - before[party]) / count]);
    report.cpu(work, Object.fromEntries(spent));
  }

  await account("`echo hi`, stateless", scaled(500), () => echoHi(stateless));
  await account("`echo hi`, persistent", scaled(500), () => echoHi(persistent));
  await account(`${scaled(200)} MB of output`, 3, () => stateless.stream(`head -c ${scaled(200) * MB} /dev/zero`));
}
