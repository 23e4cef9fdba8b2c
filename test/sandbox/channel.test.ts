import { randomBytes } from "node:crypto";
import { PassThrough } from "node:stream";
import { buffer } from "node:stream/consumers";
import { Shellyard } from "shellyard";
import { expect, test } from "vitest";
import { API_KEY } from "../support/api.js";
import { serverForTest } from "../support/server.js";

const connectTo = ({ baseUrl }) => Shellyard.connect({ baseUrl, apiKey: API_KEY });

test.for([true, false])("much input and output pass at once, with direct_socket %s", async (direct_socket) => {
  await using yard = connectTo(await serverForTest({ direct_socket }));
  const [input, output] = [randomBytes(32 << 20), new PassThrough()];
  const received = buffer(output);
  await (await yard.create()).exec("cat", { stdin: input, stdout: output });
  output.end();
  expect((await received).equals(input)).toBe(true);
});

test("a channel lasts through thousands of quick requests, whether they succeed or fail", async () => {
  await using yard = connectTo(await serverForTest());
  const box = await yard.create();
  // A command with streams ends if its channel does.
  const stdin = new PassThrough();
  const witness = box.exec("cat", { stdin });
  const work = async (name) => {
    for (let round = 0; round < 200; round++) {
      await box.writeFile(name, "text");
      await expect(box.readFile("missing")).rejects.toMatchObject({ code: "file_not_found" });
    }
  };
  await Promise.all([..."abcdefgh"].map(work));
  stdin.end("still there");
  expect((await witness).stdout).toBe("still there");
});

test("commands that share streams each get their own answer", async () => {
  const { create, run } = await serverForTest();
  const id = await create();
  for (const count of [1, 12, 3, 12]) {
    const numbers = [...Array(count).keys()];
    const results = await Promise.all(numbers.map((n) => run(id, `sleep 0.0${n % 3}; echo ${n}; exit ${n}`)));
    expect(results).toMatchObject(numbers.map((n) => ({ stdout: `${n}\n`, outcome: { exit_code: n } })));
  }
});
