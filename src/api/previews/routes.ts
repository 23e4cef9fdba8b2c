import type { Link, Previews } from "../../containers/network/previews.js";
import { type Context, type Route, route } from "../../http/route.js";
import { isLoopback } from "../../protocol/addresses.js";
import { deletion, pageOf, toPage } from "../../protocol/common.js";
import { parseTarget } from "../../protocol/domains.js";
import { createPreviewRequest, type Preview, preview, previewUrl } from "../../protocol/previews.js";
import { warnings, warningsField } from "../../protocol/warnings.js";

const PATH = "/containers/{container_id}/previews";

export const previewRoutes = (previews: Previews): Route[] => [
  route({
    method: "post",
    path: PATH,
    summary: "Make a link by which a browser can reach one port of a container",
    body: createPreviewRequest,
    returns: preview,
    handle: async (context) =>
      withUrl(await previews.create(context.caller, context.params.container_id, context.body), context),
  }),
  route({
    method: "get",
    path: PATH,
    summary: "List all of a container's previews that still work, newest first",
    returns: pageOf(preview),
    async handle(context) {
      const links = await previews.list(context.tenant, context.params.container_id);
      return toPage(
        links.map((link) => withUrl(link, context)),
        Infinity,
      );
    },
  }),
  route({
    method: "delete",
    path: `${PATH}/{preview_id}`,
    summary: "Revoke a preview, and cut its connections",
    returns: deletion,
    async handle({ tenant, params }) {
      await previews.delete(tenant, params.container_id, params.preview_id);
      return { id: params.preview_id, object: "container.preview.deleted", deleted: true as const };
    },
  }),
];

function withUrl(link: Link, { caller, request, warnings: mistakes }: Context): Preview {
  const domain = caller.settings.preview_domain;
  const { host = "", port = 80 } = parseTarget(request.headers.host ?? "", 80) ?? {};
  const found = domain || isLoopback(host) ? mistakes : [...mistakes, warnings.previewIsLocal()];
  return { ...link, url: previewUrl(link, domain, port), ...warningsField(found) };
}
