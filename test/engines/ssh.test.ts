import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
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
  const files = {
    // sshd needs a user of its own, which only its mount namespace gets.
    passwd: `${readFileSync("/etc/passwd")}sshd:x:65533:65534::/:/bin/false`,
    serve: `#!/bin/sh
      mkdir -p /var/empty /run/sshd
      mount --bind ${dir}/passwd /etc/passwd
      exec ${sshd} -e -i -f ${dir}/sshd_config`,
    sshd_config: `HostKey ${dir}/host
      AuthorizedKeysFile ${dir}/user.pub
      StrictModes no
      LogLevel ERROR
      SetEnv DOCKER_HOST=${process.env.DOCKER_HOST} PATH=${process.env.PATH}`,
    ssh_config: `Host builder
      ProxyCommand unshare --mount ${dir}/serve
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
  const { code, stdout, stderr } = await run();
  expect([code, stdout.length], stderr).toEqual([0, 700_000]);

  writeFileSync(`${dir}/known_hosts`, `builder ${readFileSync(`${dir}/impostor.pub`)}`);
  expect((await run()).stderr).toMatch(/ssh:\/\/builder.*Host key verification failed/s);
});

test("a configuration that forbids unknown hosts is obeyed", async () => {
  expect((await engineBehindSsh("StrictHostKeyChecking yes").run()).stderr).toContain("Host key verification failed");
});
