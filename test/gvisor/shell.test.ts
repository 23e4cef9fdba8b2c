import { describe, expect, test } from "vitest";
import { cases, testCases } from "../shell/run-cases.js";
import { serverForFile } from "../support/server.js";

const server = await serverForFile({ gvisor: true, pool_size: 1 });

test("the sandbox's kernel is gVisor's", async () => {
  expect((await server.run(await server.create(), "dmesg")).stdout).toContain("gVisor");
});

describe.for(["stateless", "persistent"])("%s", (mode) => testCases(server, mode, cases));
