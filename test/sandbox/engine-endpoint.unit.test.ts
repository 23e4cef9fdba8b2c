import { expect, test } from "vitest";
import { resolveEndpoint } from "../../src/sandbox/docker/endpoint.js";
import { sha256 } from "../../src/util/hash.js";
import { folderWith } from "../support/folder.js";

const context = (name) => ({
  [`contexts/meta/${sha256(name)}/meta.json`]: JSON.stringify({
    Name: name,
    Endpoints: { docker: { Host: `unix:///${name}.sock` } },
  }),
});

test("DOCKER_HOST wins over DOCKER_CONTEXT, which wins over the current context", () => {
  const DOCKER_CONFIG = folderWith({
    "config.json": '{"currentContext":"colima"}',
    ...context("colima"),
    ...context("other"),
  });
  expect(resolveEndpoint({ DOCKER_CONFIG }).host).toBe("unix:///colima.sock");
  expect(resolveEndpoint({ DOCKER_CONFIG, DOCKER_CONTEXT: "other" }).host).toBe("unix:///other.sock");
  expect(resolveEndpoint({ DOCKER_CONFIG, DOCKER_CONTEXT: "other", DOCKER_HOST: "unix:///set.sock" }).host).toBe(
    "unix:///set.sock",
  );
  expect(() => resolveEndpoint({ DOCKER_CONFIG, DOCKER_CONTEXT: "gone" })).toThrow("docker context use");
});
