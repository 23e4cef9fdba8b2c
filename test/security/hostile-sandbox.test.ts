import { expect, test } from "vitest";
import { asRoot, sandboxOf } from "../support/engine.js";
import { installation } from "../support/installation.js";
import { allowlist } from "./sites.js";

/** An HTTP/2 frame, as a Python expression. */
const frame = (type, stream, payload) =>
  `len(${payload}).to_bytes(3, 'big') + bytes([${type}, 0]) + (${stream}).to_bytes(4, 'big') + ${payload}`;
const forever = (bytes) => `python3 -c "import sys\nwhile True: sys.stdout.buffer.write(${bytes})"`;

test.for([
  ["garbage", "cat /dev/urandom", 1],
  ["a flood of pings", forever(frame(6, 0, "bytes(8)")), 1],
  ["a flood of data", forever(`b''.join(${frame(0, "n", "bytes(9999)")} for n in range(1, 30, 2))`), 1],
  ["a flood on stderr", "yes", 2],
])("the server stays up, and small, when a sandbox sends %s", async ([, program, descriptor]) => {
  // Stdout is then the channel. With the direct socket it is dropped, as most of stderr is.
  const { start, dataDir } = installation("--direct-socket", String(descriptor === 2));
  const server = await start();
  const [hostile, neighbour] = [await server.create(allowlist([{ domain: "a.test" }])), await server.create()];
  const before = server.peakMemoryMb();

  let flooding = true;
  const victim = server.run(hostile, "sleep 2").catch((error) => error);
  // The first process shares the supervisor's stdout and stderr, and unlike the supervisor it is open to root.
  const flood = asRoot(
    sandboxOf(dataDir, hostile),
    `timeout 4 ${program} > /proc/1/fd/${descriptor}; echo "exit $?"`,
  ).finally(() => {
    flooding = false;
  });
  for (let n = 0; flooding; n++) expect((await server.run(neighbour, `sleep 0.05; echo ${n}`)).stdout).toBe(`${n}\n`);
  // The flood lasts until its timeout (124), unless the server has the sandbox restarted, which ends it with no word.
  expect(await flood).toMatch(/^(exit 124)?$/);

  const ending = await victim;
  expect(ending.outcome?.type ?? ending.code).toMatch(/^(exit|sandbox_failed)$/);
  expect(server.peakMemoryMb() - before).toBeLessThan(150);
  expect(server.printed.stderr.length).toBeLessThan(100_000);
  expect((await server.client.containers.delete(hostile).asResponse()).status).toBe(200);
});

test("a sandbox that opens proxy connections without end holds only so many of the server's", async () => {
  const server = await installation().start();
  const id = await server.create(allowlist([{ domain: "a.test" }]));
  const script = `
import socket
held = [socket.create_connection(("127.0.0.1", 18080)) for _ in range(400)]
last = held[-1]
last.sendall(b"CONNECT b.test:443 HTTP/1.1\\r\\n\\r\\n")
last.settimeout(1)
try: print(last.recv(12))
except TimeoutError: print("waits")
for other in held[:-1]: other.close()
last.settimeout(30)
print(last.recv(12).decode())`;
  expect(await server.run(id, "python -", { stdin: script })).toMatchObject({
    stdout: "waits\nHTTP/1.1 403\n",
    stderr: expect.stringMatching(/^\[shellyard\] A connection was refused/),
  });
});
