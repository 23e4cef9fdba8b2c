import { createHash, randomBytes } from "node:crypto";
import { PassThrough, Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { API_KEY, collect, eventsOf, exited } from "../support/api.js";
import { onKubernetes } from "../support/backend.js";
import { busyboxImage } from "../support/busybox-image.js";
import { withNewKey } from "../support/keys.js";
import { park } from "../support/parking.js";
import { attachTo, boxOf, startProcess } from "../support/processes.js";
import { serverForFile } from "../support/server.js";
import { turnLogOf } from "../support/turn-log.js";

const PTY = { cols: 100, rows: 30 };

const server = await serverForFile({ allowed_images: ["*"], max_background_processes: 3, sweep_interval_ms: 500 });
const { client, create, run } = server;
const shared = await create({ env: { WORD: "container's" }, shell_mode: "persistent" });
const start = (body, id = shared) => startProcess(server, id, body);
const stop = ({ path }) => client.delete(path);

test("a process takes input, keeps its output for another read, and is logged from start to end", async () => {
  const command = 'echo "$WORD $OWN $PWD $$"; read -r name; echo "hello $name" >&2; cat | wc -c; exit 3';
  const process = await start({ command, stdin: true, cwd: "/tmp", env: { OWN: "own" } });
  expect(process).toMatchObject({ status: "running", outcome: null, command });
  const first = await process.output({ wait_ms: 20_000 });
  expect(first).toMatchObject({ text: `container's own /tmp ${process.pid}\n`, dropped: 0, status: "running" });
  // The persistent shell is free meanwhile.
  expect((await run(shared, "echo free")).stdout).toBe("free\n");

  await process.post("input", { text: "Ada\n" });
  await process.post("input", { base64: Buffer.from([0, 255]).toString("base64"), close: true });
  expect((await process.ended()).outcome).toEqual(exited(3));
  expect(await process.output({ after: first.next })).toMatchObject({ text: "hello Ada\n2\n", status: "ended" });
  expect((await process.output()).text).toBe(`${first.text}hello Ada\n2\n`);
  await expect(process.post("input", { text: "late" })).rejects.toMatchObject({ status: 409, code: "process_ended" });

  expect((await turnLogOf(server.dataDir, shared)).filter(({ call }) => call === process.id)).toMatchObject([
    { type: "command", via: "process", commands: [command], interactive: "stdin" },
    { type: "result", status: "started" },
    { type: "process_ending", outcome: exited(3) },
  ]);
});

test("events keep the streams apart, and never split a character", async () => {
  const { path } = await start({
    command: String.raw`printf '\342\202'; sleep 0.3; printf '\254\n'; sleep 0.1; echo bad >&2`,
  });
  expect(await collect(eventsOf(await server.send("GET", `${path}/output?stream=true`)))).toMatchObject([
    { delta: { stdout: "€\n" }, next: 4 },
    { delta: { stderr: "bad\n" }, next: 8 },
    { type: "process.ended", process: { outcome: exited(0) } },
  ]);
});

test("output that nobody reads does not hold a process up, and a reader is told how much was dropped", async () => {
  const process = await start({ command: "head -c 5000000 /dev/zero | tr '\\0' a; echo end" });
  await process.ended();
  let page = await process.output();
  expect(page).toMatchObject({ dropped: 5_000_004 - (1 << 20), status: "running" });
  while (page.status === "running") page = await process.output({ after: page.next });
  expect([page.text.slice(-5), page.next, page.dropped]).toEqual(["aend\n", 5_000_004, 0]);
});

test("a signal reaches the program itself, and its whole group", async () => {
  const handler = "signal.signal(15, lambda *_: (time.sleep(0.3), print('cleaned up'), sys.exit(7)))";
  const polite = await start({
    command: `python3 -uc "import signal, sys, time; ${handler}; print('up'); time.sleep(99)"`,
  });
  await polite.prints("up");
  await polite.post("signal", { signal: "SIGTERM" });
  expect([(await polite.ended()).outcome, (await polite.output()).text]).toEqual([exited(7), "up\ncleaned up\n"]);

  const group = await start({ command: "sleep 701 | { echo up; sleep 701; }" });
  await group.prints("up");
  await group.post("signal", { signal: "hup" });
  expect((await group.ended()).outcome).toEqual(exited(129));
  await expect.poll(async () => (await run(shared, "pgrep -cf '^sleep 701'")).stdout).toBe("0\n");
});

test("a timeout and a deletion kill daemons too, also from a terminal", async () => {
  const command = "setsid nohup sleep 702 >/dev/null 2>&1 & echo up; sleep 702";
  expect((await (await start({ command, timeout_ms: 500 })).ended()).outcome).toEqual({ type: "timeout" });
  const process = await start({ command, pty: PTY });
  await process.prints("up");
  await stop(process);
  expect((await run(shared, "pgrep -cf '^sleep 702'")).stdout).toBe("0\n");
  await expect(client.get(process.path)).rejects.toMatchObject({ status: 404 });
});

test("running processes are limited, and ended ones make room", async () => {
  const id = await create();
  await (await start({ command: "true" }, id)).ended();
  const running = [];
  for (let count = 0; count < 3; count++) running.unshift(await start({ command: "sleep 99" }, id));
  await expect(start({ command: "true" }, id)).rejects.toThrow("max_background_processes");
  expect((await client.get(`/containers/${id}/processes`)).data.map(({ id }) => id)).toEqual(
    running.map(({ id }) => id),
  );

  await park(server, id);
  // A container that wakes from an archive has a new sandbox, which never knew them.
  if (onKubernetes) await expect(client.get(running[0].path)).rejects.toMatchObject({ status: 404 });
  else
    expect(await client.get(running[0].path)).toMatchObject({
      status: "ended",
      notes: [expect.stringContaining("parked")],
    });
});

test("an ending is logged although nobody asks for it, also one that parking caused", async () => {
  const id = await create();
  const [brief, lasting] = [
    await start({ command: "sleep 0.2; exit 3" }, id),
    await start({ command: "sleep 99" }, id),
  ];
  const endings = async () => (await turnLogOf(server.dataDir, id)).filter(({ type }) => type === "process_ending");
  await expect.poll(endings).toMatchObject([{ call: brief.id, outcome: exited(3) }]);
  await park(server, id);
  await run(id, "true");
  await expect.poll(endings).toMatchObject([{ call: brief.id }, { call: lasting.id, outcome: exited(-1) }]);
});

test("a process that has ended is kept for the client that is about to attach", async () => {
  const id = await create();
  const awaited = await start({ command: "echo kept", attach: true }, id);
  for (let count = 0; count < 3; count++) await (await start({ command: "true" }, id)).ended();
  expect((await awaited.output()).text).toBe("kept\n");
});

test("closing a terminal's input loses none of it, ends an unfinished line, and leaves the terminal of use", async () => {
  const process = await start({ command: "stty -echo; echo up; wc -c; wc -c", pty: PTY });
  await process.prints("up");
  await process.post("input", { text: "1234567\n".repeat(30_000), close: true });
  await process.post("input", { text: "abc", close: true });
  await process.ended();
  expect((await process.output()).text).toBe("up\r\n240000\r\n3\r\n");
});

test("a process with a terminal can be stopped, continued and killed", async () => {
  const process = await start({ command: "cat", pty: PTY });
  const pause = async () => {
    await process.post("signal", { signal: "SIGSTOP" });
    await expect.poll(async () => (await run(shared, "pgrep -c -r T")).stdout).toBe("2\n");
  };
  await pause();
  await process.post("signal", { signal: "SIGCONT" });
  await process.post("input", { text: "back\r" });
  await process.prints("back\r\nback");
  await pause();
  await process.post("signal", { signal: "SIGKILL" });
  expect((await process.ended()).outcome).toEqual(exited(137));
});

test("a start that is repeated with its Idempotency-Key starts nothing", async () => {
  const options = { body: { command: "echo once >> /tmp/starts" }, headers: { "idempotency-key": "one start" } };
  const again = () => client.post(`/containers/${shared}/processes`, options);
  expect((await again()).id).toBe((await again()).id);
  await expect.poll(async () => (await run(shared, "cat /tmp/starts")).stdout).toBe("once\n");
});

test("a mistake is named", async () => {
  const process = await start({ command: "sleep 99" });
  await expect(process.post("input", { text: "a" })).rejects.toMatchObject({ code: "stdin_closed" });
  await expect(process.post("input", { text: "a", base64: "YQ==" })).rejects.toThrow("either 'text' or 'base64'");
  await expect(process.post("input", { text: "a".repeat(2 << 20) })).rejects.toMatchObject({ status: 413 });
  await expect(process.post("resize", PTY)).rejects.toMatchObject({ code: "no_terminal" });
  await expect(process.post("signal", { signal: "SIGNOPE" })).rejects.toThrow("SIGTERM");
  await expect(start({ command: "cat", stdin: "text" })).rejects.toThrow("Send the text to /input");
  const stranger = await withNewKey(server, { name: "stranger", tenant: "other" });
  await expect(stranger.client.get(process.path)).rejects.toMatchObject({ status: 404 });
  expect(await attachTo(stranger, `${process.path}/attach`)).toMatchObject({ status: 404 });
  await stop(process);

  const lost = await start({ command: "true", cwd: "/nowhere" });
  expect([lost.pid, lost.outcome, (await lost.output()).text]).toEqual([
    null,
    exited(1),
    expect.stringContaining("/nowhere"),
  ]);
});

test.for(["shellyard/base", "BusyBox alone"])("a terminal in %s has a size, Ctrl-C and an exit code", async (name) => {
  const id = name === "shellyard/base" ? shared : await create({ image: await busyboxImage() });
  const process = await start({ command: "sh", pty: PTY, env: { OWN: "own" } }, id);
  await process.post("input", { text: 'echo "$TERM $OWN $(stty size)" ${SHELLYARD_PROGRAM-clean}\r' });
  await process.prints("xterm-256color own 30 100 clean\r\n");
  expect((await process.post("resize", { cols: 61, rows: 17 })).pty).toEqual({ cols: 61, rows: 17 });
  await process.post("input", { text: "sh -c 'stty size; exec sleep 99'\r" });
  await process.prints("17 61\r\n");
  await process.post("input", { text: "\x03" });
  await process.prints("^C");
  await process.post("input", { text: "exit $?\r" });
  expect((await process.ended()).outcome).toEqual(exited(130));
});

describe("attached", () => {
  test("a plain WebSocket carries bytes both ways, and closes with the outcome", async () => {
    const process = await start({ command: "echo before; head -c 4", stdin: true });
    const { socket, bytes, closed, notices } = await attachTo(server, `${process.path}/attach?after=2`);
    socket.send("ab");
    socket.send(Buffer.from([0, 255]));
    expect(await closed).toEqual([1000, JSON.stringify(exited(0))]);
    expect([bytes().toString("latin1"), notices]).toEqual(["fore\nab\0\xff", []]);
  });

  test("a key is taken from a subprotocol and never from the URL, and its revocation ends the socket", async () => {
    const process = await start({ command: "cat", stdin: true });
    const path = `${process.path}/attach`;
    expect(await attachTo(server, `${path}?key=${API_KEY}`, { headers: {} })).toMatchObject({ status: 401 });
    const guest = await withNewKey(server, { name: "guest" });
    const protocols = [`shellyard.key.${Buffer.from(guest.key).toString("base64url")}`];
    const { closed } = await attachTo(server, path, { protocols, headers: {} });
    await guest.revoke();
    expect(await closed).toEqual([1011, "invalid_api_key"]);
    await stop(process);
  });

  test("input that is sent again after a reconnection arrives once", async () => {
    const process = await start({ command: "cat", stdin: true });
    for (const text of ["one ", "one two"]) {
      const { socket, notices } = await attachTo(server, `${process.path}/attach?writer=w`, {
        protocols: ["shellyard.v1"],
      });
      socket.send(Buffer.from(text));
      await expect.poll(() => notices).toContainEqual({ type: "written", offset: text.length });
      socket.close();
    }
    await process.prints("two");
    expect((await process.output()).text).toBe("one two");
    await stop(process);
  });

  test("a slow reader loses nothing of far more than the buffer holds", async () => {
    const sent = randomBytes(6 << 20);
    const [got, errors] = [createHash("sha256"), new PassThrough()];
    const result = await (await boxOf(server, shared)).interact("cat; echo done >&2", {
      stdin: Readable.from([sent]),
      stdout: (bytes) => sleep(10, got.update(bytes)),
      stderr: errors,
    });
    expect([result.exitCode, String(errors.read())]).toEqual([0, "done\n"]);
    expect(got.digest()).toEqual(createHash("sha256").update(sent).digest());
  });

  test("a command that leaves endless input unread ends as usual", async () => {
    const stdin = new Readable({ read: () => stdin.push("y\n".repeat(30_000)) });
    let printed = "";
    const result = await (await boxOf(server, shared)).interact("sleep 1; head -n 1", {
      stdin,
      stdout: (bytes) => (printed += bytes),
    });
    expect([result.exitCode, printed]).toEqual([0, "y\n"]);
  });

  test("a long paste into a terminal does not jam it", async () => {
    let screen = "";
    const result = await (await boxOf(server, shared)).interact("tee /tmp/pasted", {
      tty: true,
      stdin: Readable.from([`${"x".repeat(79)}\n`.repeat(10_000)]),
      stdout: (bytes) => (screen += bytes),
    });
    expect([result.exitCode, (await run(shared, "wc -l </tmp/pasted")).stdout]).toEqual([0, "10000\n"]);
    expect(screen.length).toBeGreaterThan(800_000);
  });
});

test("the library starts, finds, feeds and awaits a process, and leaves a borrowed container running", async () => {
  const box = await boxOf(server, shared);
  const started = await box.spawn(["sh", "-c", "read -r word; echo $word$word; exit 4"], { stdin: true });
  const [found] = await box.processes();
  expect([found.id, await found.result()]).toEqual([started.id, undefined]);
  const ending = found.wait();
  await found.write("ab\n");
  expect([await ending, (await found.output()).text]).toEqual([{ exitCode: 4, timedOut: false, notes: [] }, "abab\n"]);
  await box.close();
  expect((await run(shared, "echo here")).stdout).toBe("here\n");
});
