import type { V1Pod } from "@kubernetes/client-node";
import { quantityToScalar } from "@kubernetes/client-node/dist/util.js";

const REQUEST_SETTINGS = {
  memory: "pod_memory_request",
  cpu: "pod_cpu_request",
  "ephemeral-storage": "pod_disk_request",
};

/** Some clusters, such as GKE Autopilot, lower a limit to its request. Returns a sentence for each that was lowered. */
export function findLoweredLimits(asked: V1Pod, admitted: V1Pod): string[] {
  const [before, after] = [asked, admitted].map(({ spec }) => spec?.containers[0]?.resources?.limits);
  return Object.entries(REQUEST_SETTINGS).flatMap(([resource, setting]) => {
    const [wanted, got] = [before?.[resource], after?.[resource]];
    const isLower = wanted && got && quantityToScalar(got) < quantityToScalar(wanted);
    return isLower ? `The cluster lowered a sandbox's limit of ${resource} to ${got}. Raise ${setting}.` : [];
  });
}
