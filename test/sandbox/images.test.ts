import { describe, expect, onTestFinished, test, vi } from "vitest";
import { Images } from "../../src/sandbox/docker/images.js";
import { exited } from "../support/api.js";
import { busyboxImage, busyboxLayer } from "../support/busybox-image.js";
import { docker } from "../support/engine.js";
import { folderWith } from "../support/folder.js";
import { runRaw } from "../support/raw-api.js";
import { startRegistry } from "../support/registry.js";
import { serverForFile, serverForTest } from "../support/server.js";

const server = await serverForFile({ allowed_images: ["*"] });
const { create, run } = server;

const image = await busyboxImage({
  files: { "opt/bin/own": "#!/bin/sh\necho own tool" },
  changes: [
    "ENV PATH=/opt/bin:/bin",
    "ENV NODE_OPTIONS=--require=/absent",
    "ENV LD_PRELOAD=/absent.so",
    "USER absent",
    'ENTRYPOINT ["/bin/false"]',
  ],
});

describe.each(["stateless", "persistent"])("BusyBox with a %s shell", (shell_mode) => {
  test("runs commands with the image's environment", async () => {
    const id = await create({ image, shell_mode, env: { A: "a" } });
    expect(
      await run(id, "own; echo $PWD $LD_PRELOAD $A; env | grep ^B=; echo e >/dev/stderr; (exit 3)", {
        env: { B: "b" },
      }),
    ).toMatchObject({
      stdout: "own tool\n/mnt/data /absent.so a\nB=b\n",
      stderr: "e\n",
      outcome: exited(3),
    });
    expect((await run(id, "echo 'open")).outcome).toEqual(exited(2));
    expect(String((await runRaw(server, id, { command: "tr a-z A-Z" }, "text")).stdout)).toBe("TEXT");

    await run(id, "set -a");
    expect((await run(id, `/bin/true # ${"long".repeat(50_000)}`)).outcome).toEqual(exited(0));

    await run(id, "cd /tmp; export KEPT=kept; f() { echo function; }");
    const isKept = shell_mode === "persistent";
    expect((await run(id, "echo $PWD $KEPT; f")).stdout).toBe(isKept ? "/tmp kept\nfunction\n" : "/mnt/data\n");
    await run(id, "sleep 777 &");
    expect((await run(id, "(setsid sleep 888 &); sleep 60", { timeout_ms: 500 })).outcome).toEqual({ type: "timeout" });
    expect((await run(id, "ps -o args | grep ^sleep; echo $KEPT")).stdout).toBe(`sleep 777\n${isKept ? "kept" : ""}\n`);
  });
});

test("the helper commands work in an image with another libc and hostile variables", async () => {
  const stdin = "*** Begin Patch\n*** Add File: a\n+GIF89a\n*** End Patch";
  expect(await run(await create({ image }), "apply_patch >/dev/null && view_image a", { stdin })).toMatchObject({
    stdout: "Attached a\n",
    stderr: "",
  });
});

test("a sandbox with no network has the files that resolvers read", async () => {
  const { stdout } = await run(await create(), "getent hosts sandbox; grep ^nameserver /etc/resolv.conf");
  expect(stdout).toMatch(/^127\.0\.0\.1 +sandbox\nnameserver /);
});

test("an image with no shell, or with a malformed name, is refused at create", async () => {
  await expect(create({ image: await busyboxImage({ without: ["sh"] }) })).rejects.toThrow("neither bash nor sh");
  await expect(create({ image: "a/../b" })).rejects.toThrow("a name has the form");
});

test("another image is used, and probed, without the default one", async () => {
  const asked = vi.spyOn(Images.prototype, "get");
  onTestFinished(() => asked.mockRestore());
  const fresh = await serverForTest({ allowed_images: ["*"] });
  const environment = await fresh.client.get(`/containers/${await fresh.create({ image })}/environment`);
  expect(environment).toMatchObject({ user: "oai", tools: { node: null } });
  expect(asked.mock.calls.flat()).toContain(image);
  expect(asked.mock.calls.flat()).not.toContain("shellyard/base");
});

test("a pull takes :latest alone, with the user's login from the file or from a helper", async () => {
  const { host, paths } = await startRegistry(await busyboxLayer({ files: { pulled: "" } }), "me:pass:word");
  const progress = [];
  const pulling = await serverForTest({ allowed_images: ["*"] }, { onProgress: (line) => progress.push(line) });
  onTestFinished(() => vi.unstubAllEnvs());
  const helper = `#!/bin/sh\n[ "$(cat)" = ${host} ] && echo '{"Username": "me", "Secret": "pass:word"}'`;
  const pull = (name, config) => {
    const folder = folderWith({ "config.json": JSON.stringify(config), "docker-credential-test": helper });
    vi.stubEnv("DOCKER_CONFIG", folder).stubEnv("PATH", `${folder}:${process.env.PATH}`);
    onTestFinished(() =>
      docker
        .getImage(`${host}/${name}`)
        .remove({ force: true })
        .catch(() => {}),
    );
    return pulling.create({ image: `${host}/${name}` });
  };

  await expect(pull("refused", { credsStore: "absent" })).rejects.toMatchObject({ code: "image_unavailable" });
  await pull("filed", { auths: { [`http://${host}`]: { auth: btoa("me:pass:word") } } });
  const id = await pull("helped", { credHelpers: { [host]: "test" } });
  expect((await pulling.run(id, "ls /pulled")).outcome).toEqual(exited(0));
  expect(paths).toContain("/v2/filed/manifests/latest");
  expect(paths.join()).not.toContain("/tags/");
  expect(progress.join("\n")).toMatch(/docker-credential-absent failed.*Downloaded newer image/s);
});
