import type { Approvals } from "../approvals/approvals.js";
import { type Route, route } from "../http/route.js";
import { approval, decision, listApprovalsQuery } from "../protocol/approvals.js";
import { pageOf } from "../protocol/common.js";

export const approvalRoutes = (approvals: Approvals): Route[] => [
  route({
    method: "get",
    path: "/approvals",
    summary: "List approvals, with who decided each",
    query: listApprovalsQuery,
    returns: pageOf(approval),
    handle: ({ tenant, query }) => approvals.list(tenant, query),
  }),
  route({
    method: "get",
    path: "/approvals/{approval_id}",
    summary: "Retrieve an approval",
    returns: approval,
    handle: ({ tenant, params }) => approvals.retrieve(tenant, params.approval_id),
  }),
  route({
    method: "post",
    path: "/approvals/{approval_id}",
    summary: "Approve or reject, as the operator",
    body: decision,
    returns: approval,
    handle: ({ caller, params, body }) => approvals.decide(caller, params.approval_id, body),
  }),
];
