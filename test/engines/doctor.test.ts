import { expect, test } from "vitest";
import { shellyard } from "../support/run-program.js";
import { engineName } from "./support.js";

const EXEC = /through an exec/;
const GVISOR = /gvisor is refused/;
const DELEGATION = /systemd delegates/;

/** How each engine is named, and what is noted of it. */
const EXPECTED = {
  "docker-20": [/^Docker 20\.10.*cgroup v\d\)/],
  "docker-cgroup2": [/^Docker [\d.]+\S* \(\w+, cgroup v2, containerd store\)/],
  "docker-rootless": [/^Docker .*rootless, cgroup v2/, DELEGATION],
  podman: [/^Podman [5-9]/, EXEC, GVISOR],
  "podman-4": [/^Podman 4/, EXEC, GVISOR, /cannot resize/],
  "podman-cgroup2": [/^Podman .*\(\w+, cgroup v2\)/, EXEC, GVISOR],
  "podman-rootless": [/^Podman .*rootless, cgroup v2/, EXEC, GVISOR, DELEGATION],
};

test("doctor names the engine and what differs on it, and meets each limit", async () => {
  const { code, stdout } = await shellyard(["doctor", "--max-processes", "64"]);
  const findings = [...stdout.matchAll(/^\w+ +engine: (.*)/gm)].map(([, text]) => text);
  expect(findings, stdout).toEqual(EXPECTED[engineName].map((pattern) => expect.stringMatching(pattern)));
  expect(stdout).toMatch(/ok +network.*ok +CPU limit.*ok +memory limit.*ok +process limit/s);
  expect(code).toBe(0);
});
