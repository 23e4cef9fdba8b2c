import { expect, test } from "vitest";
import { serverForFile, serverForTest } from "../support/server.js";

const server = await serverForFile();

async function logs(cells, { client, upstream } = server) {
  upstream.script(...cells.map((code) => ({ calls: [{ name: "python", arguments: { code } }] })), { text: "Done." });
  const { output } = await client.responses.create({
    model: "m",
    input: "Go.",
    tools: [{ type: "code_interpreter", container: { type: "auto" } }],
    include: ["code_interpreter_call.outputs"],
  });
  return output.slice(0, -1).map(({ outputs }) => outputs.map(({ logs }) => logs).join(""));
}

test("a cell can await, on one loop for all cells, and asyncio.run still works", async () => {
  expect(
    await logs([
      "import asyncio\ntask = asyncio.ensure_future(asyncio.sleep(0.1, 'late')) if await asyncio.sleep(0, True) else None",
      "asyncio.run(asyncio.sleep(0, 'run'))",
      "await task",
      "async with asyncio.Lock():\n    x = await asyncio.sleep(0, 1)\nx",
      "await asyncio.sleep(0)\n1 / 0",
    ]),
  ).toEqual([
    "",
    "'run'",
    "'late'",
    "1",
    expect.stringMatching(/^Traceback.*\n {2}File "<cell 5>", line 2.*\n {4}1 \/ 0\n[ ~^]*\nZeroDivisionError.*$/),
  ]);
});

test("a cell that times out in an await does not go on later", async () => {
  const impatient = await serverForTest({ command_timeout_ms: 1500 });
  const [late, after] = await logs(
    [
      "import asyncio\ngo = asyncio.Event()\nawait go.wait()\nprint('went on')",
      "go.set(); await asyncio.sleep(0.1, 'kept')",
    ],
    impatient,
  );
  expect([late, after]).toEqual([expect.stringContaining("Variables are kept"), "'kept'"]);
});

test.for([
  ["wraps", "sys.stdout = io.TextIOWrapper(sys.stdout.buffer, encoding='utf-8'); print('own')", "own"],
  ["wraps twice", "for _ in 'ab': sys.stdout = io.TextIOWrapper(sys.stdout.buffer)\nprint('own')", "own"],
  ["detaches", "sys.stdout = codecs.getwriter('utf-8')(sys.stdout.detach()); print('own')", "own"],
  ["reopens", "sys.stdout = os.fdopen(sys.stdout.fileno(), 'w'); print('own')", "own"],
  [
    "reconfigures",
    "sys.stdout.reconfigure(encoding='ascii', write_through=False, newline='\\r\\n'); print(sys.stdout.name, sys.stdout.mode, end='')",
    "<stdout> w",
  ],
  ["replaces", "sys.stdout = sys.stderr = io.StringIO(); print('hidden'); 'value'", "'value'"],
  ["removes", "sys.stdout = sys.__stdout__ = None; del sys.stderr", ""],
  ["closes", "sys.stdout.close(); sys.stderr.buffer.close()", ""],
  ["closes the descriptors of", "os.close(1); os.close(2); 1 / 0", ""],
])("after a cell %s stdout, later cells print", async ([, code, own]) => {
  expect(
    await logs([
      "import codecs, gc, io, logging, os, sys; logging.basicConfig(format='%(message)s')",
      code,
      "gc.collect(); print('é'); logging.error('logged'); os.system('echo child');",
    ]),
  ).toEqual(["", own, "é\nlogged\nchild"]);
});

test("no warning or traceback quotes the kernel's own files", async () => {
  const printed = await logs([
    "import warnings; warnings.warn('careful', stacklevel=2)",
    "import traceback; traceback.print_stack()",
    "class Odd:\n    def __repr__(self): raise ValueError('no repr')\ntry:\n    display(Odd())\nexcept ValueError as error:\n    raise KeyError from error",
    "!echo (\n1 +",
    "import json; json.loads('{')",
  ]);
  expect(printed).toEqual([
    "UserWarning: careful",
    ...["<cell 2>", "no repr", "SyntaxError", "json/decoder.py"].map((text) => expect.stringContaining(text)),
  ]);
  expect(printed.join()).not.toMatch(/shellyard|kernel\.py/);
});

test("a missing package names the image that has it", async () => {
  expect(await logs(["import pandas"])).toEqual([
    expect.stringMatching(/ModuleNotFoundError.*\n\[shellyard\] The image shellyard\/data has pandas/),
  ]);
});
