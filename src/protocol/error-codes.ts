/** Every code that Shellyard gives an error. Programs match on them, so a released code never changes. */
export type ErrorCode =
  // The request
  | "invalid_value"
  | "invalid_json"
  | "invalid_skill"
  | "invalid_stream_id"
  | "missing_required_parameter"
  | "unsupported_parameter"
  | "unknown_url"
  | "previous_response_not_found"
  // Access
  | "invalid_api_key"
  | "forbidden"
  | "host_not_allowed"
  | "mcp_server_not_allowed"
  // Limits
  | "limit_exceeded"
  | "too_large"
  | "capacity_exceeded"
  | "insufficient_quota"
  | "rate_limit_exceeded"
  | "response_too_large"
  | "websocket_stream_limit_reached"
  // Policy and approvals
  | "command_denied"
  | "command_rejected"
  | "approval_required"
  | "already_decided"
  // Containers and their files
  | "container_expired"
  | "container_paused"
  | "container_in_use"
  | "container_parked"
  | "image_unavailable"
  | "sandbox_failed"
  | "no_service"
  | "port_closed"
  | "file_not_found"
  | "file_changed"
  | "file_inaccessible"
  | "outside_work_dir"
  | "pack_failed"
  | "unpack_failed"
  | "network_refused"
  | "network_failed"
  // Repeated and cancelled requests
  | "in_progress"
  | "outcome_unknown"
  | "already_ran"
  | "cancelled"
  // The model and its server
  | "model_not_found"
  | "context_length_exceeded"
  | "content_filter"
  | "tools_not_supported"
  | "invalid_tool_calls"
  | "tool_call_not_parsed"
  | "empty_summary"
  | "upstream_unreachable"
  | "upstream_timeout"
  | "upstream_cut_off"
  | "upstream_too_large"
  | "upstream_unreadable"
  | "upstream_not_found"
  | "upstream_key_refused"
  | "upstream_refused"
  | "upstream_error"
  | "upstream_is_shellyard"
  // Remote MCP servers
  | "http_error"
  | "mcp_protocol_error"
  // This server, and what it runs on
  | "not_ready"
  | "engine_unavailable"
  | "cluster_refused"
  | "unschedulable"
  | "database_unavailable"
  | "storage_full"
  | "peer_unreachable"
  | "misdirected"
  | "server_stopping"
  | "server_restarting"
  | "server_restarted"
  | "internal_error";

declare const relayed: unique symbol;

/** A code that was chosen elsewhere and is passed on: by an upstream, by a peer, or by a stored response. */
export type RelayedCode = string & { readonly [relayed]: true };

export const relayedCode = (code: string): RelayedCode => code as RelayedCode;
