import { Shellyard } from "shellyard";
import { expect, test } from "vitest";
import { API_KEY } from "../support/api.js";
import { busyboxImage } from "../support/busybox-image.js";
import { serverForTest } from "../support/server.js";
import { APP_USER, yardForFile } from "./support.js";

const { yard } = await yardForFile();
const appImage = await busyboxImage({ files: APP_USER, changes: ["USER app"] });
const rootImage = await busyboxImage({ files: APP_USER });
const WHO = 'echo "$(id -u) $(id -G) $USER $HOME"';
const APP = "1500 1500 50 app /home/app\n";

test.for(["app", "image"])("the user '%s' has the image's groups and home, which a fork keeps", async (user) => {
  await using box = await yard.create({ image: appImage, user });
  expect((await box.exec(`${WHO}; echo kept > ~/file; touch here`)).stdout).toBe(APP);
  expect((await box.exec("grep CapPrm /proc/self/status; cut -d' ' -f19 /proc/self/stat")).stdout).toMatch(
    /\t0+\n19\n$/,
  );
  await using fork = await box.fork();
  expect((await fork.exec("cat ~/file; ls")).stdout).toBe("kept\nhere\n");
});

test("a service has its user's groups", async () => {
  const service = { command: ["id", "-G"] };
  await using box = await yard.create({ image: appImage, service, waitFor: { exit: 0 } });
  expect(await box.logs()).toBe("1500 50\n");
});

test("root's home is /root as the image's user, and stays /home/oai as the user 'root'", async () => {
  for (const [user, home] of Object.entries({ image: "/root", root: "/home/oai" })) {
    await using box = await yard.create({ image: rootImage, user });
    expect((await box.exec(WHO)).stdout).toBe(`0 0 root ${home}\n`);
  }
});

test.for(["stateless", "persistent"])("one command or process of a %s box can be another user's", async (shellMode) => {
  await using box = await yard.create({ image: rootImage, shellMode });
  expect((await box.exec(WHO, { user: "app" })).stdout).toBe(APP);
  expect(await box.exec("touch /etc/mine && chown app /etc/mine", { user: "root" })).toMatchObject({ exitCode: 0 });
  expect((await box.exec("id -u; grep CapPrm /proc/self/status")).stdout).toMatch(/^1000\nCapPrm:\t0+\n$/);
  const process = await box.spawn(WHO, { user: "app", pty: { cols: 80, rows: 24 } });
  await process.wait();
  expect((await process.output()).text.replace("\r", "")).toBe(APP);

  expect(await box.exec("setsid sleep 600 & sleep 600", { user: "app", timeoutMs: 200 })).toMatchObject({
    timedOut: true,
  });
  expect((await box.exec("ps -o comm")).stdout).not.toContain("sleep");
  await expect(box.exec("id", { user: "nobody" })).rejects.toThrow("'nobody' is not in its /etc/passwd");
  for (const user of [1234, "root:"])
    for (const attempt of [box.exec("id", { user }), box.spawn("id", { user }), box.writeFile("x", "", { user })].map(
      (each) => each.catch(String),
    ))
      expect(await attempt).toContain("user");
  await expect(box.exec("id", { graceMs: 90_000 })).rejects.toThrow("grace_ms");
  await expect(yard.create({ user: "absent" })).rejects.toThrow("'absent' is not in its /etc/passwd");
});

test("where root is not allowed, no name leads to it", async () => {
  const files = {
    ...APP_USER,
    "etc/passwd": `${APP_USER["etc/passwd"]}toor:x:0:9::/:/bin/sh\nwraps:x:4294967296:9::/:/bin/sh\n`,
  };
  const image = await busyboxImage({ files });
  const server = await serverForTest({ allowed_images: [image] });
  await using remote = Shellyard.connect({ baseUrl: server.baseUrl, apiKey: API_KEY });
  const box = await remote.create({ image });
  expect((await box.exec(WHO, { user: "app" })).stdout).toBe(APP);
  await expect(box.exec("id", { user: "wraps" })).rejects.toThrow("not in its /etc/passwd");

  for (const user of ["root", "0", "toor", "image", "app:root"]) {
    const attempts = [
      () => box.exec("id", { user }),
      () => box.spawn("id", { user }),
      () => box.readFile("/etc/passwd", { user }),
      () => box.writeFile("/etc/new", "", { user }),
      () => remote.create({ image, user }),
    ];
    for (const attempt of attempts) await expect(attempt(), user).rejects.toThrow("the setting root");
  }
});

test("what another user hides in a folder of its own counts against the disk limit", async () => {
  const server = await serverForTest({ max_disk: "20m" });
  await using remote = Shellyard.connect({ baseUrl: server.baseUrl, apiKey: API_KEY });
  const box = await remote.create();
  const { notes } = await box.exec("mkdir -m 700 /tmp/own; head -c 40m /dev/zero > /tmp/own/file", { user: "1234" });
  expect(notes.join()).toContain("max_disk");
});
