/** Every repair, by the name that it has in the metrics and in the turn log. docs/reference/repairs.md explains each. */
export const REPAIRS = [
  // A call is damaged.
  "tool_name",
  "json_syntax",
  "argument_wrapping",
  "argument_name",
  "argument_type",
  "shell_arguments",
  // A part of the answer is in the wrong place.
  "think_tags",
  "call_in_text",
  "call_in_reasoning",
  "call_lost",
  "empty_answer",
  "answer_format",
  // The server failed.
  "step_cut_off",
  "step_retried",
  // The server refused the request.
  "max_completion_tokens",
  "no_stream_options",
  "no_encrypted_reasoning",
  "no_reasoning_replay",
  "full_reasoning_replay",
  "placeholder_signatures",
  "inline_images",
  "no_tool_images",
  "no_pictures",
  "alternating_roles",
  "no_system_role",
  "single_calls",
  "no_text_beside_calls",
  "no_empty_content",
  "no_null_content",
  "short_call_ids",
  "named_results",
  "short_descriptions",
  "simple_schemas",
  "parameter_left_out",
] as const;

export type Repair = (typeof REPAIRS)[number];

/** The corrections that a server has been found to need. */
export type Dialect = ReadonlySet<Repair>;
