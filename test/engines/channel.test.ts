import { randomBytes } from "node:crypto";
import { PassThrough } from "node:stream";
import { buffer } from "node:stream/consumers";
import { Shellyard } from "shellyard";
import { expect, test } from "vitest";
import { API_KEY } from "../support/api.js";
import { serverForTest } from "../support/server.js";

async function remoteYard(settings = {}) {
  const { baseUrl } = await serverForTest(settings);
  return Shellyard.connect({ baseUrl, apiKey: API_KEY });
}

const OPENERS = { embedded: (settings) => Shellyard.embedded({ settings }), lasting: remoteYard };

test.for(Object.keys(OPENERS).flatMap((kind) => [true, false].map((direct_socket) => ({ kind, direct_socket }))))(
  "a sandbox that is $kind carries much input and output at once, with direct_socket $direct_socket",
  async ({ kind, direct_socket }) => {
    await using yard = await OPENERS[kind]({ direct_socket });
    const [input, output] = [randomBytes(16 << 20), new PassThrough()];
    const received = buffer(output);
    await (await yard.create()).exec("cat", { stdin: input, stdout: output });
    output.end();
    expect((await received).equals(input)).toBe(true);
  },
);

test("the channel outlasts the killing of all processes at the disk limit", async () => {
  await using yard = await remoteYard({ max_disk: "20m" });
  const { notes } = await (await yard.create()).exec("head -c 40m /dev/zero > file");
  expect(notes.join()).toContain("max_disk");
});
