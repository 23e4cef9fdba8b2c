import { z } from "zod";
import type { Containers } from "../containers/containers.js";
import type { ContainerFiles } from "../containers/files/container-files.js";
import type { Provisions } from "../containers/files/container-inputs.js";
import type { Session } from "../containers/running-container.js";
import { sendDownload } from "../http/download.js";
import { type FormRules, withForm } from "../http/multipart.js";
import { type Context, type Route, route } from "../http/route.js";
import { deletion, pageOf, pageQuery } from "../protocol/common.js";
import { containerFile, copyFileRequest, filePart } from "../protocol/files.js";

export function containerFileRoutes(
  containers: Containers,
  files: ContainerFiles,
  provisions: Provisions,
  rules: FormRules,
): Route[] {
  /** Keeps the container from expiring, however long a transfer takes. */
  async function inContainer<Result>(
    { tenant, params, signal }: Context<{ container_id: string }>,
    work: (session: Session) => Promise<Result>,
  ): Promise<Result> {
    const session = await containers.open(tenant, params.container_id);
    return session.use(signal, () => work(session));
  }

  return [
    route({
      method: "post",
      path: "/containers/{container_id}/files",
      summary: "Upload a file to a container, or copy one there from the Files API",
      body: copyFileRequest,
      form: z.object({ file: filePart }),
      returns: containerFile,
      handle: (context) =>
        inContainer(context, (session) =>
          context.request.is("multipart")
            ? withForm(context, rules, (form) => provisions.upload(session, form.files[0], context.signal))
            : provisions.copy(session, context.body.file_id, context.signal),
        ),
    }),
    route({
      method: "get",
      path: "/containers/{container_id}/files",
      summary: "List the files under a container's /mnt/data",
      query: pageQuery,
      returns: pageOf(containerFile),
      handle: (context) => inContainer(context, (session) => files.list(session, context.query, context.signal)),
    }),
    route({
      method: "get",
      path: "/containers/{container_id}/files/{file_id}",
      summary: "Retrieve a container's file",
      returns: containerFile,
      handle: (context) =>
        inContainer(context, (session) => files.retrieve(session, context.params.file_id, context.signal)),
    }),
    route({
      method: "get",
      path: "/containers/{container_id}/files/{file_id}/content",
      summary: "Download a container's file",
      returns: "bytes",
      handle: (context) =>
        inContainer(context, async (session) =>
          sendDownload(context, await files.content(session, context.params.file_id, context.signal)),
        ),
    }),
    route({
      method: "delete",
      path: "/containers/{container_id}/files/{file_id}",
      summary: "Delete a container's file",
      returns: deletion,
      handle: (context) =>
        inContainer(context, (session) => files.delete(session, context.params.file_id, context.signal)),
    }),
  ];
}
