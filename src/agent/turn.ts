import {
  type AssistantMessage,
  type FinishReason,
  type Model,
  type ModelOptions,
  type ToolCall,
  type ToolChoice,
  textContent,
} from "../models/model.js";
import { ApiError, errors, hasErrorCode } from "../protocol/errors.js";
import { warnings } from "../protocol/warnings.js";
import type { Context } from "./compaction/context.js";
import type { Action, AgentEvent, Emit, HostedAction } from "./events.js";
import { isHosted } from "./events.js";
import { withStepsLeft } from "./steps-left.js";
import type { CallDecision, Tool } from "./tool.js";

export interface Turn {
  model: Model;
  /** The conversation so far. The turn adds to it. */
  context: Context;
  /** Calls of an earlier step, which were waiting for approval. */
  firstCalls: ToolCall[];
  /** Decides each call that the server would run. The loop has no other way to run anything. */
  authorize(call: ToolCall, action: HostedAction): Promise<CallDecision>;
  tools: Tool[];
  toolChoice: ToolChoice;
  /** `maxOutputTokens` is for all steps together. */
  options: ModelOptions;
  maxSteps: number;
  /** False for a model that cannot act on being told that few steps are left. */
  announcesLastSteps?: boolean;
  /** Counts only the calls that the server runs. */
  maxToolCalls: number;
  emit: Emit;
  signal: AbortSignal;
}

interface Progress {
  steps: number;
  outputTokens: number;
  callsRun: number;
  callsForClient: number;
  /** Steps in a row whose calls were all invalid. */
  wastedSteps: number;
  lastRefusal: string;
}

export type TurnEnding = FinishReason | "max_steps";

const MAX_WASTED_STEPS = 5;

/** Asks the model and runs its calls, until it answers, needs the client, or meets a limit. */
export async function runTurn(turn: Turn): Promise<TurnEnding> {
  const progress: Progress = {
    steps: 0,
    outputTokens: 0,
    callsRun: 0,
    callsForClient: 0,
    wastedSteps: 0,
    lastRefusal: "",
  };

  if (turn.firstCalls.length > 0) turn.context.addApproved(turn.firstCalls);
  for (const call of turn.firstCalls) await handleCall(turn, progress, call);

  for (; progress.steps < turn.maxSteps; progress.steps++) {
    const { message, reason } = await takeStep(turn, progress);
    turn.context.add(message);
    if (message.calls.length === 0) {
      if (progress.wastedSteps > 0) await turn.emit({ type: "warning", warning: warnings.nothingRan() });
      return reason;
    }

    progress.wastedSteps++;
    for (const call of message.calls) await handleCall(turn, progress, call);

    if (progress.callsForClient > 0) return reason;
    if (progress.wastedSteps === MAX_WASTED_STEPS) throw unusableCalls(progress.lastRefusal);
    if (progress.outputTokens >= (turn.options.maxOutputTokens ?? Infinity)) return "length";
  }
  return "max_steps";
}

type Step = { message: AssistantMessage; reason: FinishReason };

/** Token counts are estimates, so a prompt that the upstream finds too long is cut further and tried once more. */
async function takeStep(turn: Turn, progress: Progress): Promise<Step> {
  try {
    return await askModel(turn, progress);
  } catch (error) {
    if (!hasErrorCode(error, "context_length_exceeded") || !turn.context.tighten()) throw error;
    return askModel(turn, progress);
  }
}

async function askModel(turn: Turn, progress: Progress): Promise<Step> {
  await turn.context.compact(turn.emit, turn.signal);
  const { maxOutputTokens } = turn.options;
  const { prompt } = turn.context;
  const request = {
    ...turn.options,
    maxOutputTokens: maxOutputTokens && Math.min(maxOutputTokens - progress.outputTokens, turn.context.roomForAnswer),
    messages: turn.announcesLastSteps ? withStepsLeft(prompt, turn.maxSteps - progress.steps) : prompt,
    // A client that joins the pieces of a JSON answer could not discard a first try.
    canRestart: turn.options.isBackground === true || (turn.options.format?.type ?? "text") === "text",
    tools: turn.tools.map((tool) => tool.definition),
    toolChoice: chooseTools(turn, progress),
  };
  const message: AssistantMessage = { role: "assistant", text: "", reasoning: [], calls: [] };
  let thought = "";
  const startedAt = performance.now();

  for await (const event of turn.model.step(request, turn.signal)) {
    if (event.type === "finish") {
      const { reason, usage, phase } = event;
      progress.outputTokens += usage.output;
      const warning = turn.context.checkWindow();
      if (warning) await turn.emit({ type: "warning", warning });
      turn.context.calibrate(usage.input);
      // Blank text is not stored, so the next turn's prompt would differ from this turn's.
      Object.assign(message, { text: message.text.trim() && message.text }, phase && { phase });
      await turn.emit({
        type: "step.end",
        reason,
        usage,
        message,
        durationMs: Math.round(performance.now() - startedAt),
      });
      return { message, reason };
    }
    if (event.type === "call") message.calls.push(event.call);
    else await turn.emit(event);

    if (event.type === "repair") progress.outputTokens += event.usage?.output ?? 0;
    if (event.type === "repair" && event.repair === "step_cut_off") {
      Object.assign(message, { text: "", reasoning: [], calls: [] });
      thought = "";
    }
    if (event.type === "text") message.text += event.delta;
    if (event.type === "reasoning") thought += event.delta;
    if (event.type === "reasoning.end") {
      message.reasoning.push({ text: thought, carry: event.carry });
      thought = "";
    }
  }
  throw new Error("The model's step ended without a finish event");
}

/** A forced choice holds only until one call has run, or the turn could never end. */
function chooseTools({ toolChoice, tools, maxToolCalls }: Turn, { callsRun }: Progress): ToolChoice {
  if (callsRun >= maxToolCalls && tools.every((tool) => tool.hosted)) return "none";
  return callsRun > 0 && toolChoice !== "none" ? "auto" : toolChoice;
}

async function handleCall(turn: Turn, progress: Progress, call: ToolCall): Promise<void> {
  const { emit, signal, context } = turn;
  const answer = (text: string) => context.add({ role: "tool", callId: call.id, content: textContent(text) });
  const askToCorrect = (message: string) => {
    progress.lastRefusal = message;
    answer(`Error: ${message} Nothing was run.`);
  };
  const leaveToClient = (event: AgentEvent) => {
    progress.callsForClient++;
    return emit(event);
  };

  signal.throwIfAborted();
  const action = parseCall(turn, progress, call);
  if (action instanceof ApiError) return askToCorrect(action.message);
  if (!isHosted(action)) return leaveToClient({ type: "call", call, action });

  const decision = await turn.authorize(call, action);
  if (decision.type === "invalid") return askToCorrect(decision.message);
  if (decision.type === "ask")
    return leaveToClient({ type: "approval", approvalId: decision.approvalId, call, action });

  progress.wastedSteps = 0;
  progress.callsRun++;
  if (decision.type === "refuse") return answer(decision.message);

  await emit({ type: "call", call, action, approvalId: decision.approvalId });
  const result = await decision.run(emit);
  signal.throwIfAborted();
  await emit({ type: "call.end", result });
  context.add({ role: "tool", callId: call.id, content: result.content, shellOutput: result.shellOutput });
}

function parseCall(
  { tools, toolChoice, maxToolCalls }: Turn,
  { callsRun }: Progress,
  call: ToolCall,
): Action | ApiError {
  const tool = tools.find(({ definition }) => definition.name === call.name);
  if (!tool) {
    const names = tools.map(({ definition }) => definition.name).join(", ") || "none";
    return errors.invalid(null, `There is no tool named '${call.name}'. The tools are: ${names}.`);
  }
  // Some model servers ignore `tool_choice`, so it is enforced here too.
  if (toolChoice === "none" || (tool.hosted && callsRun >= maxToolCalls)) {
    return errors.invalid(null, "No more calls of this tool are allowed. Answer with what you have.");
  }
  try {
    return tool.parse(call.arguments);
  } catch (error) {
    if (error instanceof ApiError) return error;
    throw error;
  }
}

const unusableCalls = (lastRefusal: string) =>
  new ApiError(
    502,
    "invalid_tool_calls",
    `The model made unusable tool calls in ${MAX_WASTED_STEPS} steps in a row. Use a model that is better with tools. It was last told: ${lastRefusal}`,
  );
