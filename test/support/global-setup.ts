import { pino } from "pino";
import { DockerRuntime } from "../../src/sandbox/docker/docker-runtime.js";
import { resolveEndpoint } from "../../src/sandbox/docker/endpoint.js";
import { Engine } from "../../src/sandbox/docker/engine.js";

/** Fails the run if there is no engine, and builds the images so that no test's time limit pays for that. */
export default async function setup({ name }) {
  const engine = new Engine(resolveEndpoint(process.env));
  const runtime = new DockerRuntime({ engine, installationId: "set-up", log: pino(), onProgress: console.log });
  await runtime.prepare("shellyard/base");
  if (name === "clients" || name === "manual") await runtime.prepare("shellyard/data");
  if (name === "main") for (const image of ["shellyard/data", "shellyard/full"]) await runtime.prepare(image);
}
