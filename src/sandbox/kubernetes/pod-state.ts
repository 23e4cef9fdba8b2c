import type { V1Pod } from "@kubernetes/client-node";
import { type ApiError, errors } from "../../protocol/errors.js";

export type PodState =
  | { type: "running" }
  | { type: "gone"; fate: string }
  | { type: "failed"; error: ApiError }
  /** `error` is what to throw if the wait times out. */
  | { type: "waiting"; error: ApiError };

const IMAGE_FAULTS = ["ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull"];
/** These faults will not go away. Any other, such as the kubelet's limit on pulls, may pass on a retry. */
const LASTING_FAULT =
  /InvalidImageName|NeverPull|not found|denied|unauthorized|forbidden|manifest unknown|no such host/i;
const SPEC_FAULTS = ["CreateContainerConfigError", "RunContainerError"];
const WRONG_PLATFORM =
  "it was built for another processor than its node has. Build it for the node, and set image_platform to that platform.";

const sentence = (...parts: (string | undefined)[]): string =>
  parts.filter(Boolean).join(": ").trim().replace(/\.$/, "");

export function readPodState(pod: V1Pod | undefined): PodState {
  const {
    phase,
    reason,
    message,
    conditions = [],
    containerStatuses = [],
    initContainerStatuses = [],
  } = pod?.status ?? {};
  const condition = (type: string, status: string) =>
    conditions.find((one) => one.type === type && one.status === status);

  const disruption = condition("DisruptionTarget", "True");
  if (reason === "Evicted" || (disruption && (pod?.metadata?.deletionTimestamp || phase === "Failed")))
    return { type: "gone", fate: `was evicted from its node (${sentence(message ?? disruption?.message)})` };
  if (!pod || pod.metadata?.deletionTimestamp)
    return { type: "gone", fate: "is gone: its pod was evicted, or deleted by something other than Shellyard" };
  if (phase === "Succeeded") return { type: "gone", fate: "stopped after its idle time" };
  if (phase === "Failed") return { type: "gone", fate: `failed (${sentence(reason, message)})` };
  if (containerStatuses[0]?.state?.running) return { type: "running" };

  const unscheduled = condition("PodScheduled", "False");
  // Keep waiting, because an autoscaler may be adding a node.
  if (unscheduled)
    return { type: "waiting", error: errors.unschedulable(sentence(unscheduled.message ?? unscheduled.reason)) };

  for (const { image, state, lastState, name } of [...initContainerStatuses, ...containerStatuses]) {
    const { reason = "", message } = state?.waiting ?? {};
    if (IMAGE_FAULTS.includes(reason)) {
      const type = LASTING_FAULT.test(`${reason} ${message}`) ? "failed" : "waiting";
      const hint = image.includes("shellyard/") ? " Push it with 'shellyard images', and set image_registry." : "";
      return {
        type,
        error: errors.imageUnavailable(image, `its node cannot pull it (${sentence(reason, message)}).${hint}`),
      };
    }
    if (SPEC_FAULTS.includes(reason))
      return { type: "failed", error: errors.sandboxFailed(`its pod cannot start (${sentence(reason, message)}).`) };
    const last = lastState?.terminated;
    if (/exec format error/.test((state?.terminated ?? last)?.message ?? ""))
      return { type: "failed", error: errors.imageUnavailable(image, WRONG_PLATFORM) };
    if (reason === "CrashLoopBackOff" && last) {
      const ending = sentence(
        `its container '${name}' last ended with ${last.reason}, code ${last.exitCode}`,
        last.message,
      );
      return {
        type: "waiting",
        error: errors.sandboxFailed(`${ending}, and Kubernetes waits before it starts that again.`),
      };
    }
  }
  const advice = `See 'kubectl describe pod ${pod.metadata?.name}', or raise pod_start_timeout_ms.`;
  return { type: "waiting", error: errors.sandboxFailed(`its pod did not start in time. ${advice}`) };
}
