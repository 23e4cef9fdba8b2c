import { Sandbox, TimeoutError } from "@e2b/code-interpreter";
import { expect, test } from "vitest";
import { e2bAt, printed } from "../support/e2b.js";
import { serverForFile } from "../support/server.js";

const sandbox = await Sandbox.create({ ...e2bAt(await serverForFile()), timeoutMs: 3_600_000 });
const textOf = async (code, options?) => (await sandbox.runCode(code, options)).text;

test("a cell gives its logs and its last value, and the next has its variables", async () => {
  const first = await sandbox.runCode(
    "import os, sys\nx = 6\nprint('é', x)\nprint('warned', file=sys.stderr)\nos.system('echo child');",
  );
  expect([first.logs.stdout.join(""), first.logs.stderr.join(""), first.results]).toEqual([
    "é 6\nchild\n",
    "warned\n",
    [],
  ]);
  expect(await sandbox.runCode("x * 7")).toMatchObject({ text: "42", executionCount: first.executionCount + 1 });
  expect(await textOf("os.getcwd() + os.environ['A']", { envs: { A: "!" } })).toBe("/home/user!");
  expect(await textOf("'A' in os.environ")).toBe("False");
  expect((await sandbox.runCode("print('é' * 500_000)")).logs.stdout.join("")).toBe(`${"é".repeat(500_000)}\n`);
});

test("logs and results arrive while the cell runs", async () => {
  const code =
    "import os, time\nprint('first')\nwhile not os.path.exists('a'): time.sleep(0.02)\ndisplay(1)\nwhile not os.path.exists('b'): time.sleep(0.02)";
  const { error, results } = await sandbox.runCode(code, {
    onStdout: () => sandbox.files.write("a", ""),
    onResult: () => sandbox.files.write("b", ""),
  });
  expect([error, results]).toMatchObject([undefined, [{ text: "1", isMainResult: false }]]);
});

test("results come as HTML, PNG and JSON", async () => {
  const { results } = await sandbox.runCode(`import matplotlib.pyplot as plt, pandas as pd
plt.plot([1, 2]); plt.show()
display({"a": [1]})
pd.DataFrame({"n": [5]})`);
  expect(results).toMatchObject([
    { png: expect.stringMatching(/^iVBORw0KGgo/) },
    { json: { a: [1] } },
    { html: expect.stringContaining("<td>5</td>"), isMainResult: true },
  ]);
});

test("an exception and a crash are errors of the execution", async () => {
  const { error } = await sandbox.runCode("1 / 0");
  expect(error).toMatchObject({
    name: "ZeroDivisionError",
    value: "division by zero",
    traceback: expect.stringContaining("1 / 0"),
  });
  expect((await sandbox.runCode("def")).error.name).toBe("SyntaxError");
  const context = await sandbox.createCodeContext();
  expect((await sandbox.runCode("import os; os._exit(1)", { context })).error.value).toContain("crashed");
  expect(await textOf("1", { context })).toBe("1");
  await sandbox.removeCodeContext(context);
  await expect(sandbox.runCode("1", { language: "r" })).rejects.toThrow("only Python");
});

test("a timeout interrupts a cell and keeps the variables, and cells wait for each other", async () => {
  await sandbox.runCode("import time; kept = []");
  await expect(sandbox.runCode("time.sleep(600)", { timeoutMs: 500 })).rejects.toThrow(TimeoutError);
  await Promise.all([1, 2, 3].map(() => sandbox.runCode("time.sleep(0.1); kept.append(1)")));
  expect(await textOf("len(kept)")).toBe("3");
});

test("contexts are apart, and are listed, restarted and removed", async () => {
  const context = await sandbox.createCodeContext({ cwd: "/tmp" });
  const pid = await textOf("import os; own = 1; os.getpid()", { context });
  expect([await textOf("os.getcwd()", { context }), await textOf("'own' in dir()")]).toEqual(["/tmp", "False"]);
  expect(await sandbox.listCodeContexts()).toContainEqual({ id: context.id, language: "python", cwd: "/tmp" });

  await sandbox.restartCodeContext(context);
  expect(await textOf("'own' in dir()", { context })).toBe("False");
  await expect.poll(() => printed(sandbox, `ps -o pid= ${pid} || true`)).toBe("");
  await sandbox.removeCodeContext(context);
  await expect(sandbox.runCode("1", { context })).rejects.toThrow("not found");
});

test("a context outlives its folder's name, an emptied /tmp and awkward values, and its programs outlive their cell", async () => {
  await sandbox.files.makeDir("first");
  const context = await sandbox.createCodeContext({ cwd: "first" });
  const run = (code) => sandbox.runCode(code, { context });
  await run(
    "import subprocess; loop = subprocess.Popen('while echo on; do echo >> /home/user/count; sleep 0.02; done', shell=True)",
  );
  await sandbox.commands.run(
    "mv first second; find /tmp -mindepth 1 -delete; rm -f count; until [ $(cat count | wc -l) -gt 40 ]; do sleep 0.1; done",
  );

  expect((await run("class Mute(Exception):\n  def __str__(self): 1 / 0\nraise Mute()")).error.name).toBe("Mute");
  expect((await run("class Odd:\n  def _repr_json_(self): return {'n': float('nan')}\nOdd()")).text).toContain(
    "Odd object",
  );
  expect((await run("list(range(2_500_000))")).text).toMatch(/2499999\]$/);
  expect((await run("alive = loop.poll() is None; loop.kill(); alive")).text).toBe("True");
});

test("the limit on contexts holds for requests that come together", async () => {
  await Promise.allSettled(Array.from({ length: 40 }, () => sandbox.createCodeContext()));
  expect(await sandbox.listCodeContexts()).toHaveLength(32);
});
