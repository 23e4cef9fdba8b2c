import * as z from "zod";
import { port } from "./service.js";
import { warning } from "./warnings.js";

export const TOKEN_PARAMETER = "shellyard_token";
export const TOKEN_HEADER = "x-shellyard-preview-token";
/** Programs that were written for E2B send the token in this header. */
export const TRAFFIC_TOKEN_HEADER = "e2b-traffic-access-token";

export const DEFAULT_PREVIEW_SECONDS = 86_400;
const MAX_PREVIEW_SECONDS = 30 * 86_400;

export const createPreviewRequest = z.object({
  port,
  expires_after: z.object({ seconds: z.int().min(1).max(MAX_PREVIEW_SECONDS) }).nullish(),
});
export type CreatePreviewRequest = z.infer<typeof createPreviewRequest>;

export const preview = z.object({
  id: z.string(),
  object: z.literal("container.preview"),
  container_id: z.string(),
  port,
  url: z.string(),
  /** The token in the URL, for a script to send as a header. */
  token: z.string(),
  created_at: z.int(),
  expires_at: z.int(),
  warnings: z.array(warning).optional(),
});
export type Preview = z.infer<typeof preview>;

/** Browsers send every name below this one to their own machine. */
const LOCALHOST = "localhost";

const PREVIEW_HOST = /^(\d{1,5})-([0-9a-f]{48})\.([\w.-]+?)\.?(?::\d+)?$/;

export interface PreviewHost {
  containerId: string;
  port: number;
  isHttps: boolean;
}

/** Reads a `Host`, and gives nothing unless it is a preview's. `domain` is the setting `preview_domain`. */
export function parsePreviewHost(host: string | undefined, domain: string | undefined): PreviewHost | undefined {
  const [, port, id, parent] = PREVIEW_HOST.exec(host?.toLowerCase() ?? "") ?? [];
  const configured = parent && domain ? new URL(domain) : undefined;
  const isConfigured = configured !== undefined && configured.hostname === parent;
  if (!isConfigured && parent !== LOCALHOST) return undefined;
  return { containerId: `cntr_${id}`, port: Number(port), isHttps: isConfigured && configured.protocol === "https:" };
}

/** Without a domain, a link has the port by which its maker reached the API, which may be a forwarded one. */
export function previewUrl(
  { container_id, port, token }: Pick<Preview, "container_id" | "port" | "token">,
  domain: string | undefined,
  apiPort: number,
): string {
  const { protocol, host } = previewOrigin(domain, apiPort);
  return `${protocol}//${port}-${container_id.replace("cntr_", "")}.${host}/?${TOKEN_PARAMETER}=${token}`;
}

/** The origin below whose name previews have theirs. */
export const previewOrigin = (domain: string | undefined, apiPort: number): URL =>
  new URL(domain ?? `http://${LOCALHOST}:${apiPort}`);
