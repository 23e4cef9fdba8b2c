import { randomUUID } from "node:crypto";

/** Prefixes and lengths are OpenAI's, which some clients rely on. */
const SHAPES = {
  container: ["cntr_", 48],
  containerFile: ["cfile_", 32],
  file: ["file-", 22],
  snapshot: ["snap_", 48],
  parking: ["park_", 48],
  skill: ["skill_", 48],
  skillVersion: ["skillver_", 48],
  response: ["resp_", 50],
  conversation: ["conv_", 48],
  message: ["msg_", 50],
  reasoning: ["rs_", 50],
  shell_call: ["sh_", 50],
  shell_call_output: ["sho_", 50],
  function_call: ["fc_", 50],
  function_call_output: ["fco_", 50],
  custom_tool_call: ["ctc_", 50],
  custom_tool_call_output: ["ctco_", 50],
  apply_patch_call: ["apc_", 50],
  apply_patch_call_output: ["apco_", 50],
  tool_search_call: ["tsc_", 50],
  tool_search_output: ["tso_", 50],
  additional_tools: ["at_", 50],
  code_interpreter_call: ["ci_", 50],
  compaction: ["cmp_", 50],
  mcp_list_tools: ["mcpl_", 50],
  mcp_call: ["mcp_", 50],
  mcp_approval_request: ["mcpr_", 50],
  mcp_approval_response: ["mcpa_", 50],
  key: ["key_", 20],
  process: ["proc_", 32],
  preview: ["prev_", 32],
  call: ["call_", 24],
  request: ["req_", 32],
} as const;

let lastStamp = 0;

/** Ids sort by age, so they serve as list cursors even after their object is deleted. */
export function newId(kind: keyof typeof SHAPES): string {
  const [prefix, length] = SHAPES[kind];
  lastStamp = Math.max(lastStamp + 1, Date.now() * 256);
  return prefix + (lastStamp.toString(16).padStart(13, "0") + randomHex(40)).slice(0, length);
}

/** Takes the purely random ends of UUIDs, which Node draws from a buffer and so makes quickly. */
export function randomHex(length: number): string {
  let hex = "";
  while (hex.length < length) hex += randomUUID().slice(-12);
  return hex.slice(0, length);
}

export const unixSeconds = (ms = Date.now()): number => Math.floor(ms / 1000);

export const SERVER_ID_LENGTH = 16;
