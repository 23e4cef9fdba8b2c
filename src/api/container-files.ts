import * as z from "zod";
import type { Containers } from "../containers/containers.js";
import type { CitedFiles } from "../containers/files/cited-files.js";
import type { ContainerFiles } from "../containers/files/container-files.js";
import type { ContainerInputs } from "../containers/files/container-inputs.js";
import { listFolder } from "../containers/files/folders.js";
import type { RunningContainer } from "../containers/running-container.js";
import { sendDownload } from "../http/download.js";
import { type FormRules, withForm } from "../http/multipart.js";
import { type Context, type Route, route } from "../http/route.js";
import { deletion } from "../protocol/common.js";
import {
  containerFile,
  containerFilePage,
  copyFileRequest,
  filePart,
  folder,
  folderQuery,
  listContainerFilesQuery,
} from "../protocol/files.js";

export function containerFileRoutes(
  containers: Containers,
  files: ContainerFiles,
  citedFiles: CitedFiles,
  inputs: ContainerInputs,
  rules: FormRules,
): Route[] {
  /** Keeps the container from expiring, however long a transfer takes. */
  async function inContainer<Result>(
    { caller, params, signal }: Context<{ container_id: string }>,
    work: (container: RunningContainer) => Promise<Result>,
  ): Promise<Result> {
    const container = await containers.open(caller, params.container_id, signal);
    return container.whenReady(signal, () => work(container));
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
        inContainer(context, (container) =>
          context.request.is("multipart")
            ? withForm(context, rules, (form) => inputs.upload(container, form.files[0], context.signal))
            : inputs.copy(container, context.body.file_id, context.signal),
        ),
    }),
    route({
      method: "get",
      path: "/containers/{container_id}/files",
      summary: "List the files under a container's /mnt/data",
      query: listContainerFilesQuery,
      returns: containerFilePage,
      handle: (context) => inContainer(context, (container) => files.list(container, context.query, context.signal)),
    }),
    route({
      method: "get",
      path: "/containers/{container_id}/folder",
      summary: "List one folder of a container, with its folders first",
      query: folderQuery,
      returns: folder,
      handle: (context) => inContainer(context, (container) => listFolder(container, context.query, context.signal)),
    }),
    route({
      method: "get",
      path: "/containers/{container_id}/files/{file_id}",
      summary: "Retrieve a container's file",
      returns: containerFile,
      async handle(context) {
        const { tenant, params, signal } = context;
        const copy = await citedFiles.find(tenant, params.container_id, params.file_id);
        return copy?.file ?? inContainer(context, (container) => files.retrieve(container, params.file_id, signal));
      },
    }),
    route({
      method: "get",
      path: "/containers/{container_id}/files/{file_id}/content",
      summary: "Download a container's file",
      returns: "bytes",
      async handle(context) {
        const { tenant, params, signal } = context;
        const copy = await citedFiles.find(tenant, params.container_id, params.file_id);
        if (copy) return sendDownload(context, copy.content);
        return inContainer(context, async (container) =>
          sendDownload(context, await files.content(container, params.file_id, signal)),
        );
      },
    }),
    route({
      method: "delete",
      path: "/containers/{container_id}/files/{file_id}",
      summary: "Delete a container's file",
      returns: deletion,
      handle: (context) =>
        inContainer(context, (container) => citedFiles.delete(container, context.params.file_id, context.signal)),
    }),
  ];
}
