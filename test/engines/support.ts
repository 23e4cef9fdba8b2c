/** `scripts/engines` names the engine that is being tested. */
export const engineName = process.env.TEST_ENGINE;
export const onPodman = engineName?.startsWith("podman") ?? false;
