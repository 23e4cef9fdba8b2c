import { sessionVariables } from "../commands/shell.js";
import { ApiError, errors } from "../protocol/errors.js";
import type { ServiceState } from "../protocol/service.js";
import { SupervisorError } from "../sandbox/channel-errors.js";
import type { Session } from "./running-container.js";

/** What an image brings that Shellyard runs: a shell, and on request its own program as a service. */

export function requireShell(session: Session): void {
  if (session.config.spec.image.startsWith("shellyard/")) return;
  session.prepareWith("shell", () => blamingImage(session, session.claim.sandbox.checkShell()));
}

export function attachService(session: Session): void {
  const { service, spec } = session.config;
  if (!service) return;
  session.prepareWith("service", () => {
    const { sessionEnv: env, usesProxy } = sessionVariables(session.config);
    const request = { ...service, env, usesProxy, mayBeRoot: spec.rootService ?? false };
    return blamingImage(session, session.claim.sandbox.startService(request));
  });
}

export async function serviceState(session: Session, signal: AbortSignal): Promise<ServiceState> {
  if (!session.config.service)
    throw new ApiError(404, "no_service", "This container has no service. Create one with the option 'service'.");
  return session.use(signal, (sandbox) => blamingImage(session, sandbox.serviceState()));
}

const blamingImage = <Result>({ config }: Session, work: Promise<Result>): Promise<Result> =>
  work.catch((error) => {
    throw error instanceof SupervisorError ? errors.imageUnavailable(config.spec.image, `${error.message}.`) : error;
  });
