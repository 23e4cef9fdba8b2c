import { setWarningHeader } from "../../http/warning-header.js";
import { ApiError } from "../../protocol/errors.js";
import type { Call, ControlRoute } from "../route.js";
import { e2bWarnings } from "../warnings.js";

const INSTEAD = {
  "template builds": "Build an image with Docker, and name it in the setting e2b_templates.",
  volumes: "Keep the files in a snapshot or a paused sandbox, or copy them in with files.write.",
  secrets: "Pass the value in envs, or give the container domain_secrets through POST /v1/containers/{id}.",
  "workload identities": "Pass a token of your own in envs.",
  "memory snapshots": "Pause with keepMemory: false, and start the programs again after connect().",
  "MCP gateway": "Start the MCP server with commands.run, and reach it through getHost().",
  "proxy for one sandbox": "The operator can send all sandboxes' traffic through one, with the setting outbound_proxy.",
};

/** The SDK raises its own error, with this message. */
export const leftOut = (feature: keyof typeof INSTEAD): ApiError =>
  new ApiError(400, "unsupported_parameter", `Shellyard has no ${feature}. ${INSTEAD[feature]}`);

/** Before version 2.52 the SDKs ask to keep the memory by default, so it may not be their caller who wants that. */
export function refuseMemorySnapshot({ request, response }: Call): void {
  const [, major, minor] = /e2b-(?:js|python)-sdk\/(\d+)\.(\d+)/.exec(request.get("user-agent") ?? "") ?? [];
  if (!(Number(major) < 2 || (Number(major) === 2 && Number(minor) < 52))) throw leftOut("memory snapshots");
  setWarningHeader(response, [e2bWarnings.memoryNotKept()]);
}

const refusing = (feature: keyof typeof INSTEAD, ...prefixes: string[]): ControlRoute[] =>
  (["get", "post", "put", "delete"] as const).map((method) => ({
    method,
    paths: prefixes.map((prefix) => `${prefix}{/*rest}`),
    storesNothingNew: true,
    handle: () => Promise.reject(leftOut(feature)),
  }));

export const UNSUPPORTED_ROUTES: ControlRoute[] = [
  ...refusing("template builds", "/templates", "/v2/templates", "/v3/templates"),
  ...refusing("volumes", "/volumes", "/volumecontent"),
  ...refusing("secrets", "/secrets"),
];
