import { errors } from "../protocol/errors.js";
import { SupervisorError } from "../sandbox/channel-errors.js";
import type { Runtime } from "../sandbox/runtime.js";
import type { RunningContainer } from "./running-container.js";
import { SANDBOX } from "./sandbox-handle.js";

/**
 * A container is stored before its sandbox has started or has been given its own limits. Its row says so until its
 * first use, so that if this server dies in between, the next one finishes the work.
 */
export function finishSandboxStart(container: RunningContainer, runtime: Runtime): void {
  const { needsResize, mayNotExist, spec } = container.config;
  if (!needsResize && !mayNotExist) return;
  container[SANDBOX].addSetupStep("sandbox", async (sandbox) => {
    if (needsResize) {
      await runtime.resize(sandbox.id, spec);
      // The supervisor reads its limits again when it is asked for its status.
      await container.status();
    }
    await container.updateConfig({ needsResize: undefined, mayNotExist: undefined });
  });
}

/** Checks that the image has a shell and any named user, so that a missing one fails the create and not a command. */
export function requireShell(container: RunningContainer): void {
  const { image, userName } = container.config.spec;
  if (image.startsWith("shellyard/") && !userName) return;
  container[SANDBOX].addSetupStep("shell", (sandbox) => mapToImageError(container, sandbox.checkShell()));
}

export function provideUserAlias(container: RunningContainer): void {
  const { userAlias } = container.config;
  if (userAlias)
    container[SANDBOX].addSetupStep("user", (sandbox) =>
      mapToImageError(container, sandbox.provideUserName(userAlias)),
    );
}

/** Reports what the supervisor refuses as a fault of the container's image. */
export const mapToImageError = <Result>({ config }: RunningContainer, work: Promise<Result>): Promise<Result> =>
  work.catch((error) => {
    throw error instanceof SupervisorError ? errors.imageUnavailable(config.spec.image, `${error.message}.`) : error;
  });
