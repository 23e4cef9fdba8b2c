import { expect, test } from "vitest";
import { collect } from "../support/api.js";
import { bytesOf, citationsOf, promptOf } from "../support/files.js";
import { shellStep } from "../support/scripted-upstream.js";
import { serverForFile, serverForTest } from "../support/server.js";

const server = await serverForFile();
const { client, upstream, create, run } = server;

const include = ["code_interpreter_call.outputs"];
const pythonStep = (code) => ({ calls: [{ name: "python", arguments: { code } }] });
const request = (container = { type: "auto" }) => ({
  model: "scripted",
  input: "Go.",
  tools: [{ type: "code_interpreter", container }],
  include,
});
const callsOf = ({ output }) => output.filter(({ type }) => type === "code_interpreter_call");
const logsOf = (response) => callsOf(response).map(({ outputs }) => outputs.map(({ logs }) => logs).join(""));

function respond(cells, container?, { client, upstream } = server) {
  upstream.script(...cells.map(pythonStep), { text: "Done." });
  return client.responses.create(request(container));
}
const logs = async (cells, container?, where?) => logsOf(await respond(cells, container, where));

test("state lasts between calls and turns, and a last expression is printed", async () => {
  const first = await respond(["x = 20", "print('é', end=''); x + 1", "x;", "None"]);
  expect(logsOf(first)).toEqual(["", "é21", "", ""]);
  expect(promptOf(upstream.requests[2])).toContain("é21");

  upstream.script(pythonStep("x, 'text'"), { text: "Done." });
  const second = await client.responses.create({ ...request(), previous_response_id: first.id });
  expect(logsOf(second)).toEqual(["(20, 'text')"]);
});

test("a change of the container's variables reaches Python, which keeps its own", async () => {
  const id = await create({ env: { CHANGED: "old", REMOVED: "old", OWN: "old" } });
  await logs(["import os; os.environ['OWN'] = 'mine'"], id);
  await client.post(`/containers/${id}`, { body: { env: { CHANGED: "new", OWN: "old" } } });
  expect(await logs(["[os.getenv(name) for name in ('CHANGED', 'REMOVED', 'OWN')]"], id)).toEqual([
    "['new', None, 'mine']",
  ]);
});

test("a traceback shows only the code's own frames, and costs no state", async () => {
  const [, error, syntax, input, exit, after] = await logs([
    "def f():\n    raise ValueError('no')",
    "kept = 1\nf()",
    "1 +",
    "input()",
    "import sys; sys.exit(3)",
    "kept",
  ]);
  expect(error.split("\n")).toEqual([
    "Traceback (most recent call last):",
    '  File "<cell 2>", line 2, in <module>',
    "    f()",
    '  File "<cell 1>", line 2, in f',
    "    raise ValueError('no')",
    "ValueError: no",
  ]);
  expect(syntax).toMatch(/^ {2}File "<cell 3>", line 1\n.*SyntaxError: invalid syntax$/s);
  expect(input).toContain("EOFError");
  expect([exit, after]).toEqual(["SystemExit: 3", "1"]);
});

test("the output of subprocesses is captured in order, and a flood is cut", async () => {
  const [mixed, escaped, pool, flood] = await logs([
    "import os; print('a'); os.system('echo b; echo c >/dev/stderr'); print('d')",
    "%matplotlib inline\nif 1 != 2:\n    !echo $PWD",
    "import multiprocessing\ndef twice(n): return 2 * n\nwith multiprocessing.Pool(2) as p: print(p.map(twice, [1, 2]))",
    "print('x' * 5_000_000); 'end'",
  ]);
  expect([mixed, escaped, pool]).toEqual(["a\nb\nc\nd", "/mnt/data", "[2, 4]"]);
  expect(flood.length).toBeLessThan(66_000);
  expect(flood).toMatch(/'end'$/);
});

test("the user's modules can be imported, and do not break the kernel", async () => {
  const id = await create();
  await run(id, "echo 'raise SystemExit(9)' | tee json.py socket.py; echo 'value = 1' >mine.py");
  expect(await logs(["import mine; mine.value"], id)).toEqual(["1"]);
  await run(id, 'dir=$(python3 -m site --user-site); mkdir -p $dir; echo "value = 2" >$dir/installed.py');
  expect(await logs(["import installed; installed.value"], id)).toEqual(["2"]);
});

test("a timeout interrupts the code, and says whether the state was lost", async () => {
  const [interrupted, kept, killed, lost] = await logs(
    [
      "x = 1\nprint('begun')\nwhile True: pass",
      "x",
      "import signal, time; signal.signal(signal.SIGINT, signal.SIG_IGN); time.sleep(999)",
      "x",
    ],
    undefined,
    await serverForTest({ command_timeout_ms: 1500 }),
  );
  expect(interrupted).toMatch(/^begun\n.*\[shellyard\] The code timed out .* Variables are kept\.$/s);
  expect(kept).toBe("1");
  expect(killed).toMatch(/timed out .* variables and imports are lost/);
  expect(lost).toContain("NameError");
});

test("a crash is reported, and the next call has a new kernel", async () => {
  const id = await create({ memory_limit: "128m" });
  const [crash, fresh, memory] = await logs(
    ["import os; print('last words'); os.abort()", "'os' in dir()", "b'x' * (1 << 30)"],
    id,
  );
  expect(crash).toMatch(/^last words\n\[shellyard\] Python crashed .* lost/);
  expect(fresh).toBe("False");
  expect(memory).toMatch(/lost.*ran out of memory/s);

  const [pid] = await logs(["import os; os.getpid()"], id);
  await run(id, `kill -9 ${pid}`);
  expect(await logs(["1"], id)).toEqual([expect.stringMatching(/^1\n\[shellyard\] Python was restarted .* lost/)]);
});

test("a cancelled call stops its code and keeps the state", async () => {
  const id = await create();
  await logs(["x = 1"], id);
  upstream.script(pythonStep("open('begun', 'w').close()\nwhile True: pass"));
  const response = await client.responses.create({ ...request(id), background: true });
  await expect.poll(async () => (await run(id, "ls")).stdout).toBe("begun\n");
  expect((await client.responses.cancel(response.id)).status).toBe("cancelled");
  expect(await logs(["x"], id)).toEqual(["1"]);
});

test("it shares a persistent container with the shell, and leaves the shell's state alone", async () => {
  const shell = { type: "shell", environment: { type: "container_auto", shell_mode: "persistent" } };
  upstream.script(
    shellStep("echo 41 >n; cd /tmp; local_variable=kept; PATH=/nowhere"),
    pythonStep("n = int(open('n').read())"),
    pythonStep("n + 1"),
    shellStep("echo $PWD $local_variable"),
    { text: "Done." },
  );
  const response = await client.responses.create({ ...request(), tools: [...request().tools, shell] });
  expect(logsOf(response)).toEqual(["", "42"]);
  expect(response.output.at(-2).output[0].stdout).toBe("/tmp kept\n");
});

test("figures become images and citations", async () => {
  const response = await respond(
    [
      "import matplotlib; matplotlib.use('Agg')\nimport matplotlib.pyplot as plt\nplt.plot([1, 2]); plt.show()\nplt.bar(['a'], [1]);",
      "print('no figure')",
      "from PIL import Image; Image.new('RGB', (4, 4))",
    ],
    { type: "auto", image: "shellyard/data" },
  );
  const outputs = callsOf(response).map((call) => call.outputs);
  expect(outputs.map((all) => all.map(({ type }) => type))).toEqual([["image", "image"], ["logs"], ["image"]]);

  const urls = [];
  for (const { file_id, container_id, ...citation } of citationsOf(response)) {
    expect(citation).toMatchObject({ filename: `${file_id}.png`, start_index: 0, end_index: 0 });
    const png = await bytesOf(client.containers.files.content.retrieve(file_id, { container_id }));
    urls.push(`data:image/png;base64,${png.toString("base64")}`);
  }
  expect(urls).toEqual(outputs.flat().flatMap(({ url }) => url ?? []));
  expect(new Set(urls).size).toBe(3);
});

test("a stream has the interpreter's events, and outputs only if they are included", async () => {
  upstream.script(pythonStep("1"), { text: "Done." });
  const stream = client.responses.stream({ ...request(), include: [] });
  const types = (await collect(stream)).flatMap(({ type }) => /code_interpreter_(.*)/.exec(type)?.[1] ?? []);
  expect(types).toEqual([
    "call.in_progress",
    "call_code.delta",
    "call_code.done",
    "call.interpreting",
    "call.completed",
  ]);
  expect(callsOf(await stream.finalResponse())).toMatchObject([{ code: "1", status: "completed", outputs: null }]);
});

test("an image without Python says so", async () => {
  const [text] = await logs(["1"], { type: "auto", env: { PATH: "/nowhere" } });
  expect(text).toContain("has no python3");
});
