import { codeOf, messageOf } from "../util/errors.js";
import type { ErrorBody } from "./error-body.js";
import type { ErrorCode, RelayedCode } from "./error-codes.js";

/** What a client needs in order to find a run again. */
export interface RunIds {
  response: string;
  container: string | null;
}

/** An error that is safe to show to the caller, in OpenAI's form. */
export class ApiError extends Error {
  /** Set where waiting helps; sent as `Retry-After`. */
  retryAfterSeconds?: number;
  /** Set if the error is about another response than the request's own. */
  ids?: RunIds;

  constructor(
    readonly status: number,
    readonly code: ErrorCode | RelayedCode | null,
    message: string,
    readonly param: string | null = null,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }

  get body(): ErrorBody {
    const type =
      this.status >= 500 ? "server_error" : this.status === 429 ? "rate_limit_error" : "invalid_request_error";
    return { message: this.message, type, param: this.param, code: this.code };
  }
}

export const hasErrorCode = (error: unknown, code: ErrorCode): boolean =>
  error instanceof ApiError && error.code === code;

export const REMOVED_FROM_ENGINE = "was removed from the engine by something other than Shellyard";

/** The shared catalogue of errors. Where OpenAI's wording is known it is kept, because applications match on it. */
export const errors = {
  invalid: (param: string | null, message: string) => new ApiError(400, "invalid_value", message, param),
  unsupported: (param: string, message: string) => new ApiError(400, "unsupported_parameter", message, param),
  overLimit: (param: string, max: number | string, setting: string) =>
    new ApiError(
      400,
      "limit_exceeded",
      `'${param}' is over the limit of ${max}, which the setting ${setting} controls.`,
      param,
    ),
  tooLarge: (what: string, max: string, setting?: string) =>
    new ApiError(
      413,
      "too_large",
      `${what} is over the limit of ${max}${setting ? `, which the setting ${setting} controls` : ""}.`,
    ),
  badKey: () =>
    new ApiError(
      401,
      "invalid_api_key",
      "Incorrect API key provided. Send 'Authorization: Bearer KEY' with SHELLYARD_API_KEY, or else the key in the file api-key of the server's data folder.",
    ),
  unknownRoute: (method: string, path: string) =>
    new ApiError(
      404,
      "unknown_url",
      `Unknown request URL: ${method} ${path}.${path.startsWith("/v1/") ? "" : " The base URL must end in /v1."}`,
    ),

  notFound: (kind: string, id: string) => new ApiError(404, null, `${kind} with id '${id}' not found.`),
  fileNotFound: (id: string) => new ApiError(404, null, `No such File object: ${id}`, "id"),
  previousResponseNotFound: (id: string) =>
    new ApiError(
      400,
      "previous_response_not_found",
      `Previous response with id '${id}' not found.`,
      "previous_response_id",
    ),
  containerDeleted: (id: string, atMs = Date.now()) =>
    new ApiError(404, null, `Container with id '${id}' not found. It was deleted at ${new Date(atMs).toISOString()}.`),
  containerExpired: () => new ApiError(400, "container_expired", "Container is expired."),
  containerParked: () =>
    new ApiError(409, "container_parked", "The container was parked just now, and nothing was done. Send this again."),
  containerInUse: (what: string) =>
    new ApiError(
      409,
      "container_in_use",
      `The container cannot ${what} while a command, a response, a connection or a link uses it. Try again when that has ended.`,
    ),
  containerPaused: (sandbox: string) =>
    new ApiError(
      409,
      "container_paused",
      `The container's sandbox was paused outside Shellyard. An operator can resume it with 'docker unpause ${sandbox}'. A command that was already sent may run then.`,
    ),

  containerLost: (lostReason = REMOVED_FROM_ENGINE) =>
    new ApiError(
      400,
      "container_expired",
      `Container is expired. Its sandbox ${lostReason}. Its files are lost. Create a new container.`,
    ),
  conflict: (code: ErrorCode, message: string) => new ApiError(409, code, message),
  outcomeUnknown: () =>
    new ApiError(
      409,
      "outcome_unknown",
      "A request with this Idempotency-Key began, and its outcome was not stored. It is not run again: use a new key for that.",
    ),
  atCapacity: (limit: string, setting: string) =>
    Object.assign(
      new ApiError(
        429,
        "capacity_exceeded",
        `The server is at its limit of ${limit}. Delete a container, retry later, or raise the setting ${setting}.`,
      ),
      { retryAfterSeconds: 2 },
    ),

  outOfRequestMemory: (limit: string) =>
    Object.assign(
      new ApiError(
        429,
        "capacity_exceeded",
        `Other requests are using the ${limit} of memory that this one needs a part of. Retry later, or raise the setting request_memory.`,
      ),
      { retryAfterSeconds: 2 },
    ),

  overQuota: (limit: string, setting: string, remedy = "Delete a container first.") =>
    new ApiError(429, "insufficient_quota", `This key's tenant is at its quota of ${limit} (${setting}). ${remedy}`),
  rateLimited: (perMinute: number, retryAfterSeconds: number) =>
    Object.assign(
      new ApiError(
        429,
        "rate_limit_exceeded",
        `This key is over its limit of ${perMinute} requests a minute (rate_limit).`,
      ),
      { retryAfterSeconds },
    ),

  engineUnavailable: (host: string, cause: unknown) =>
    new ApiError(
      503,
      "engine_unavailable",
      `The engine at ${host} does not answer (${messageOf(cause)}). Start it, or correct DOCKER_HOST; 'shellyard doctor' checks it.`,
      null,
      { cause },
    ),
  protectionUnavailable: (reason: string) =>
    new ApiError(502, "protection_unavailable", `No sandbox was started. ${reason}`),
  clusterUnavailable: (url: string, cause: unknown) =>
    new ApiError(
      503,
      "engine_unavailable",
      `Kubernetes at ${url} does not answer (${messageOf(cause)}). Check the setting kubeconfig; 'shellyard doctor' tries it.`,
      null,
      { cause },
    ),

  clusterRefused: (reason: string) =>
    new ApiError(
      502,
      "cluster_refused",
      `Kubernetes refused: ${reason}. Check the settings namespace and runtime_class, the namespace's quotas, and the Role in deploy/kubernetes.`,
    ),

  unschedulable: (reason: string) =>
    new ApiError(
      503,
      "unschedulable",
      `No node can take the sandbox's pod (${reason}). Add nodes, or lower pod_memory_request, pod_cpu_request or pod_disk_request.`,
    ),

  unknownOwnImage: (image: string): ApiError =>
    errors.imageUnavailable(
      image,
      "Shellyard's own images are shellyard/base, shellyard/data and shellyard/full, with no tag.",
    ),

  databaseUnavailable: (database: string, reason: string, advice = "Start it, or correct SHELLYARD_DATABASE_URL.") =>
    new ApiError(503, "database_unavailable", `The database at ${database} cannot be used (${reason}). ${advice}`),

  peerUnreachable: (url: string) =>
    new ApiError(
      503,
      "peer_unreachable",
      `The server that holds this, at ${url}, does not take requests. Try again; if that lasts, check its advertise_url.`,
    ),

  notReady: (reason: string) => new ApiError(503, "not_ready", `No command can run yet. ${reason}`),
  imageUnavailable: (image: string, reason: string) =>
    new ApiError(400, "image_unavailable", `The image '${image}' cannot be used: ${reason}`, "image"),
  sandboxFailed: (reason: string) => new ApiError(502, "sandbox_failed", `The sandbox failed: ${reason}`),
  cutOff: () =>
    new ApiError(
      503,
      "server_restarted",
      "The server stopped while this was running. Its finished steps are kept, and no command was run again.",
    ),
  suspended: (id: string) =>
    new ApiError(
      503,
      "server_restarting",
      `The server is stopping. The response '${id}' will go on waiting for its approval when it is back: retrieve it then.`,
    ),
  stopping: () =>
    new ApiError(
      503,
      "server_stopping",
      "This server is stopping, and has done nothing of this request. Send it again.",
    ),

  cancelled: () => new ApiError(499, "cancelled", "The request was cancelled."),
  storageFull: (cause?: unknown) =>
    new ApiError(
      507,
      "storage_full",
      "The server's disk is full. Delete files, snapshots or responses, or free some space in SHELLYARD_DATA_DIR.",
      null,
      {
        cause,
      },
    ),
  internal: (cause: unknown) =>
    new ApiError(500, "internal_error", "Shellyard met an internal error. The server's log has the details.", null, {
      cause,
    }),
};

export function toApiError(error: unknown): ApiError {
  if (error instanceof ApiError) return error;
  const full = ["ENOSPC", "EDQUOT", "SQLITE_FULL"].includes(String(codeOf(error)));
  return full ? errors.storageFull(error) : errors.internal(error);
}
