import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { folderWith } from "../support/folder.js";
import { shellyard } from "../support/run-program.js";
import { toolPath } from "../support/tool-path.js";

/** A real sshd behind an alias that only the SSH configuration knows. It runs on a pipe, and opens no port. */
function engineBehindSsh(moreConfig = "") {
  // Debian's package of sshd would start a service on the machine.
  const [ssh, sshd] = [toolPath("ssh", "apt", "openssh-client"), toolPath("sshd", "conda", "openssh")];
  const dir = folderWith();
  const newKey = (name) => execFileSync("ssh-keygen", ["-q", "-t", "ed25519", "-N", "", "-f", `${dir}/${name}`]);
  for (const name of ["host", "user", "impostor"]) newKey(name);
  if (process.getuid() === 0) mkdirSync("/run/sshd", { recursive: true });
  const files = {
    sshd_config: `HostKey ${dir}/host
      AuthorizedKeysFile ${dir}/user.pub
      StrictModes no
      SetEnv DOCKER_HOST=${process.env.DOCKER_HOST} PATH=${process.env.PATH}`,
    ssh_config: `Host builder
      ProxyCommand ${sshd} -i -f ${dir}/sshd_config
      IdentityFile ${dir}/user
      UserKnownHostsFile ${dir}/known_hosts
      ${moreConfig}`,
    // ssh finds the home folder in /etc/passwd, so the test's configuration has to be named.
    ssh: `#!/bin/sh\nexec ${ssh} -F ${dir}/ssh_config "$@"`,
  };
  for (const [name, text] of Object.entries(files)) writeFileSync(`${dir}/${name}`, `${text}\n`, { mode: 0o700 });
  const env = { DOCKER_HOST: "ssh://builder", PATH: `${dir}:${process.env.PATH}` };
  return {
    dir,
    run: () => shellyard(["run", "--", "sh", "-c", "seq 200000 | tail -n 100000"], { env, cwd: folderWith() }),
  };
}

test("an engine is reached through the user's SSH configuration, and refused once its host key has changed", async () => {
  const { dir, run } = engineBehindSsh();
  const { code, stdout } = await run();
  expect([code, stdout.length]).toEqual([0, 700_000]);

  writeFileSync(`${dir}/known_hosts`, `builder ${readFileSync(`${dir}/impostor.pub`)}`);
  expect((await run()).stderr).toMatch(/ssh:\/\/builder.*Host key verification failed/s);
});

test("a configuration that forbids unknown hosts is obeyed", async () => {
  expect((await engineBehindSsh("StrictHostKeyChecking yes").run()).stderr).toContain("Host key verification failed");
});
