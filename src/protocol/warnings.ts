import * as z from "zod";

/** Something in a request that was accepted, and that its sender probably did not intend. */
export const warning = z.object({ code: z.string(), message: z.string() });
export type Warning = z.infer<typeof warning>;

/** Writes a warning to the server's log. `context` names what it is about, such as a container. */
export type LogWarning = (warning: Warning, context?: Record<string, string>) => void;

/** The field `warnings`, which an object has only if there are any. */
export const warningsField = (all: Warning[] = []): { warnings?: Warning[] } =>
  all.length > 0 ? { warnings: all } : {};

/** Every warning. As with an error, the message names the cause and the fix, and a released code never changes. */
export const warnings = {
  allowListNotApplied: (variable: string): Warning => ({
    code: "allow_list_not_applied",
    message: `The variable ${variable} can change what a command runs, so the policy's allow list does not apply in this container. Remove the variable to have it apply.`,
  }),
  serviceCommandTooLong: (limit: string): Warning => ({
    code: "service_command_too_long",
    message: `'service.command' is over the limit of ${limit} that the setting max_command_size puts on commands. Put the script in a file, and run that.`,
  }),
  loopbackOnly: (port: number): Warning => ({
    code: "loopback_only",
    message: `The service listens on port ${port} only on loopback. Shellyard reaches it as 127.0.0.1, which it may trust, but a real network would not reach it. Have it listen on 0.0.0.0.`,
  }),
  unknownPreset: (name: string, presets: string[]): Warning => ({
    code: "unknown_preset",
    message: `'${name}' is no preset, so it is taken as a host's name. Give a whole domain, or one of ${presets.join(", ")}.`,
  }),
  toolLeftOut: (type: string): Warning => ({
    code: "tool_left_out",
    message: `Shellyard has no tool '${type}', so the model was not offered it. Remove it, or provide it as a function or an MCP server.`,
  }),

  unknownField: (field: string, suggestion: string): Warning => ({
    code: "unknown_field",
    message: `'${field}' has no effect. Did you mean '${suggestion}'?`,
  }),

  fieldIgnored: (field: string, reason: string): Warning => ({
    code: "field_ignored",
    message: `'${field}' was ignored. ${reason}. Correct or remove it.`,
  }),
  maxStepsLowered: (max: number): Warning => ({
    code: "max_steps_lowered",
    message: `'max_steps' was lowered to ${max}, the limit that the setting max_steps controls. Continue the response if it ends as incomplete.`,
  }),
  networkPolicyKept: (containerId: string): Warning => ({
    code: "network_policy_kept",
    message: `This turn has no 'network_policy', and the container '${containerId}' keeps the network that an earlier turn gave it. To turn it off, send network_policy: {type: 'disabled'}.`,
  }),

  filesNotRestored: (reason: string): Warning => ({
    code: "files_not_restored",
    message: `Some files could not be put back when the container woke (${reason}). Make them again. All others are there.`,
  }),
  listCut: (folder: string, max: number): Warning => ({
    code: "list_cut",
    message: `${folder} has more than ${max} files, and only the ${max} nearest to it are listed. Name a folder with 'path' to see the others.`,
  }),
  citationFollowsPath: (): Warning => ({
    code: "citation_follows_path",
    message:
      "A cited file could not be copied, so its id gives whatever is at its path later. Download it now. A container keeps copies of up to 1,000 cited files, and 256 MiB or max_disk.",
  }),
  malformedFilter: (fix: string): Warning => ({
    code: "malformed_filter",
    message: `A filter is malformed, so nothing matches it. ${fix}.`,
  }),
  stepTakenAgain: (): Warning => ({
    code: "step_taken_again",
    message:
      "The model server cut an answer off, and was asked again. Discard the text that was streamed for the incomplete message, which is now empty.",
  }),

  repeatedItem: (id: string): Warning => ({
    code: "repeated_item",
    message: `The conversation already has an item with the id '${id}'. The model is given both, and lists show only the first. Leave out 'id' to add a new item.`,
  }),

  unknownFinishReason: (reason: string): Warning => ({
    code: "unknown_finish_reason",
    message: `The model server ended an answer with the reason '${reason}', which Shellyard does not know. Check whether the answer is whole.`,
  }),

  parameterLeftOut: (parameter: string): Warning => ({
    code: "parameter_left_out",
    message: `The model server refuses '${parameter}' with this value, so the model was asked without it. Remove it, or choose a model that supports it.`,
  }),
  schemasSimplified: (): Warning => ({
    code: "schemas_simplified",
    message:
      "The model server refuses the tools' schemas, so the model was given them without 'strict', bounds, patterns, formats and defaults. Check the arguments of each call yourself.",
  }),
  toolImagesLeftOut: (): Warning => ({
    code: "tool_images_left_out",
    message:
      "The model server refuses the images or files in a tool's result, so the model has not seen them. Choose a model that reads them.",
  }),
  answerNotInFormat: (): Warning => ({
    code: "answer_not_in_format",
    message:
      "The answer does not fit 'text.format', although the model was asked twice. Choose a model server that enforces formats.",
  }),
  nothingRan: (): Warning => ({
    code: "nothing_ran",
    message:
      "The model's last tool call was unusable and did not run, and the model then answered without another. Do not rely on what the answer says about that call. The turn log shows it.",
  }),
  promptOverWindow: (window: number): Warning => ({
    code: "prompt_over_window",
    message: `The prompt seems to be longer than the model's context window of ${window} tokens, so the model server may have dropped a part of it. Raise the window (Ollama: OLLAMA_CONTEXT_LENGTH), or send less.`,
  }),

  previewIsLocal: (): Warning => ({
    code: "preview_is_local",
    message:
      "The link is below localhost, so it works only on the server's own machine or through a forwarded port. Set preview_domain to open it elsewhere.",
  }),

  dataDirIsCopy: (dataDir: string): Warning => ({
    code: "data_dir_is_copy",
    message: `${dataDir} is a copy of another data folder, so it is now an installation of its own. The containers that were running belong to the original, and are expired here. To move a folder with its containers, stop its server first.`,
  }),

  contextWindowUnknown: (model: string, assumed: number): Warning => ({
    code: "context_window_unknown",
    message: `The context window of '${model}' is unknown, and is taken to be ${assumed} tokens. Set context_window: some servers, Ollama among them, silently drop what does not fit.`,
  }),
  contextWindowSmall: (model: string, tokens: number): Warning => ({
    code: "context_window_small",
    message: `The context window of '${model}' is only ${tokens} tokens, so it will see little output and history. Raise it on the model server (Ollama: OLLAMA_CONTEXT_LENGTH; llama.cpp: -c).`,
  }),
};
