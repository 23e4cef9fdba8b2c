// Tests in throwaway containers, with vitest. There is no server to start.
import { Shellyard } from "shellyard";
import { afterAll, expect, test } from "vitest";

const yard = await Shellyard.embedded();
afterAll(() => yard.close());

test("a script fails on bad input", async () => {
  await using box = await yard.create();
  await box.writeFile("check.py", "import json, sys; json.load(sys.stdin)");

  const { exitCode, stderr } = await box.exec(["python", "check.py"], { stdin: "{oops" });
  expect(exitCode).toBe(1);
  expect(stderr).toContain("JSONDecodeError");
});

test("a web server answers on a local port", async () => {
  await using web = await yard.create({ service: { command: ["python", "-m", "http.server", "8000"] }, ports: [8000] });
  await web.writeFile("index.html", "hello");

  const { host, port } = await web.forward(8000);
  expect(await (await fetch(`http://${host}:${port}/`)).text()).toBe("hello");
});

test("a fork starts with the files, and changes only its own", async () => {
  await using base = await yard.create();
  await base.exec("echo installed > state");

  await using fork = await base.fork();
  expect((await fork.exec("cat state && rm state")).stdout).toBe("installed\n");
  expect((await base.exec("cat state")).stdout).toBe("installed\n");
});
