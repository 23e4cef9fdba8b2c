import type { Idempotency } from "../access/idempotency.js";
import { sendDownload } from "../http/download.js";
import { type FormRules, withForm } from "../http/multipart.js";
import { type Route, route } from "../http/route.js";
import { deletion, pageOf } from "../protocol/common.js";
import { fileFields, fileObject, filePart, listFilesQuery } from "../protocol/files.js";
import { parse } from "../protocol/parse.js";
import type { Settings } from "../settings/schema.js";
import type { Drafts } from "../uploads/content.js";
import type { Files } from "../uploads/files.js";

export const oneFile = (drafts: Drafts, settings: Settings): FormRules => ({
  drafts,
  field: "file",
  maxFiles: 1,
  maxBytes: settings.max_file_size,
  setting: "max_file_size",
});

export const fileRoutes = (files: Files, rules: FormRules, idempotency: Idempotency): Route[] => [
  route({
    method: "post",
    path: "/files",
    summary: "Upload a file",
    form: fileFields.extend({ file: filePart }),
    returns: fileObject,
    handle: (context) =>
      withForm(context, rules, (form) =>
        idempotency.remember(form.keyed, () =>
          files.create(context.caller, form.files[0], parse(fileFields, form.fields)),
        ),
      ),
  }),
  route({
    method: "get",
    path: "/files",
    summary: "List files",
    query: listFilesQuery,
    returns: pageOf(fileObject),
    handle: ({ tenant, query }) => files.list(tenant, query),
  }),
  route({
    method: "get",
    path: "/files/{file_id}",
    summary: "Retrieve a file",
    returns: fileObject,
    handle: ({ tenant, params }) => files.retrieve(tenant, params.file_id),
  }),
  route({
    method: "get",
    path: "/files/{file_id}/content",
    summary: "Download a file",
    returns: "bytes",
    handle: async (context) => sendDownload(context, await files.content(context.tenant, context.params.file_id)),
  }),
  route({
    method: "delete",
    path: "/files/{file_id}",
    summary: "Delete a file. Its copies in containers stay",
    returns: deletion,
    handle: ({ tenant, params }) => files.delete(tenant, params.file_id),
  }),
];
