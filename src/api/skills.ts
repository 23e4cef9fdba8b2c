import type { Idempotency } from "../access/idempotency.js";
import { sendDownload } from "../http/download.js";
import { type FormRules, withForm } from "../http/multipart.js";
import { type Route, route } from "../http/route.js";
import { deletion, pageOf, pageQuery } from "../protocol/common.js";
import { parse } from "../protocol/parse.js";
import {
  skill,
  skillForm,
  skillVersion,
  updateSkillRequest,
  versionDeletion,
  versionFields,
} from "../protocol/skills.js";
import type { Drafts } from "../uploads/content.js";
import { SKILL_LIMITS } from "../uploads/skill-rules.js";
import type { Skills } from "../uploads/skills.js";

const skillFiles = (drafts: Drafts): FormRules => ({
  drafts,
  field: "files",
  maxFiles: SKILL_LIMITS.files,
  maxBytes: SKILL_LIMITS.uploadBytes,
});

export const skillRoutes = (skills: Skills, drafts: Drafts, idempotency: Idempotency): Route[] => [
  route({
    method: "post",
    path: "/skills",
    summary: "Create a skill from a zip or from its files",
    form: skillForm,
    returns: skill,
    handle: (context) =>
      withForm(context, skillFiles(drafts), ({ files, keyed }) =>
        idempotency.remember(keyed, () => skills.create(context.caller, files)),
      ),
  }),
  route({
    method: "get",
    path: "/skills",
    summary: "List skills",
    query: pageQuery,
    returns: pageOf(skill),
    handle: ({ tenant, query }) => skills.list(tenant, query),
  }),
  route({
    method: "get",
    path: "/skills/{skill_id}",
    summary: "Retrieve a skill",
    returns: skill,
    handle: ({ tenant, params }) => skills.retrieve(tenant, params.skill_id),
  }),
  route({
    method: "post",
    path: "/skills/{skill_id}",
    summary: "Set a skill's default version",
    body: updateSkillRequest,
    returns: skill,
    handle: ({ tenant, params, body }) => skills.setDefault(tenant, params.skill_id, body.default_version),
  }),
  route({
    method: "delete",
    path: "/skills/{skill_id}",
    summary: "Delete a skill and all its versions",
    returns: deletion,
    handle: ({ tenant, params }) => skills.delete(tenant, params.skill_id),
  }),
  route({
    method: "get",
    path: "/skills/{skill_id}/content",
    summary: "Download a skill's default version as a zip",
    returns: "bytes",
    handle: async (context) => sendDownload(context, await skills.content(context.tenant, context.params.skill_id)),
  }),
  route({
    method: "post",
    path: "/skills/{skill_id}/versions",
    summary: "Add a version to a skill",
    form: skillForm.extend(versionFields.shape),
    returns: skillVersion,
    handle: (context) =>
      withForm(context, skillFiles(drafts), ({ fields, files, keyed }) =>
        idempotency.remember(keyed, () =>
          skills.createVersion(context.caller, context.params.skill_id, files, parse(versionFields, fields).default),
        ),
      ),
  }),
  route({
    method: "get",
    path: "/skills/{skill_id}/versions",
    summary: "List a skill's versions",
    query: pageQuery,
    returns: pageOf(skillVersion),
    handle: ({ tenant, params, query }) => skills.listVersions(tenant, params.skill_id, query),
  }),
  route({
    method: "get",
    path: "/skills/{skill_id}/versions/{version}",
    summary: "Retrieve a version of a skill",
    returns: skillVersion,
    handle: ({ tenant, params }) => skills.retrieveVersion(tenant, params.skill_id, params.version),
  }),
  route({
    method: "delete",
    path: "/skills/{skill_id}/versions/{version}",
    summary: "Delete a version, and with the only one its skill",
    returns: versionDeletion,
    handle: ({ tenant, params }) => skills.deleteVersion(tenant, params.skill_id, params.version),
  }),
  route({
    method: "get",
    path: "/skills/{skill_id}/versions/{version}/content",
    summary: "Download a version of a skill as a zip",
    returns: "bytes",
    handle: async (context) =>
      sendDownload(context, await skills.content(context.tenant, context.params.skill_id, context.params.version)),
  }),
];
