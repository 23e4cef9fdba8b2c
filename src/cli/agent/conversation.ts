import { inspect } from "node:util";
import type { Caller } from "../../access/caller.js";
import type { App } from "../../app/open.js";
import { LITERAL } from "../../models/literal.js";
import { describeCall } from "../../protocol/approval-text.js";
import type { Approval, Decision } from "../../protocol/approvals.js";
import { newId } from "../../protocol/ids.js";
import type { InputItem } from "../../protocol/responses/items.js";
import type { CreateResponseRequest, ResponseObject } from "../../protocol/responses/responses.js";
import { pluralize } from "../../util/text.js";
import { instructionsFor, replacementNote } from "./instructions.js";
import type { Keyboard } from "./keyboard.js";
import { LiveView } from "./live-view.js";
import type { SavedSession } from "./saved-session.js";
import type { Screen } from "./screen.js";

export type TurnEnding = "answered" | "stopped" | "failed";

export interface ConversationOptions {
  app: App;
  caller: Caller;
  model: string;
  saved: SavedSession;
  screen: Screen;
  keyboard: Keyboard;
}

/** A longer call may have scrolled out of sight, so the question says how long it is. */
const SHORT_CALL = { lines: 8, characters: 600 };

/** The chain of responses. A turn takes several responses if its commands need approval. */
export class Conversation {
  constructor(private readonly options: ConversationOptions) {}

  async takeTurn(text: string, signal: AbortSignal): Promise<TurnEnding> {
    const { saved, app, caller, screen } = this.options;
    const said = saved.state.wasReplaced ? [replacementNote(saved.state), text] : [text];
    let input: InputItem[] = said.map((content) => ({ type: "message", role: "user", content }));
    let justApproved: string | undefined;

    for (;;) {
      const response = await this.respond(input, justApproved, signal);
      screen.endLine();
      const requests = response.output.filter(({ type }) => type === "mcp_approval_request");
      if (requests.length === 0) return this.conclude(response);

      const approvals = await Promise.all(requests.map(({ id }) => app.approvals.retrieve(caller.tenant, id)));
      const answers = signal.aborted ? undefined : await this.askAbout(approvals);
      if (!answers) {
        for (const { id } of approvals) await app.approvals.cancel(id);
        return this.options.keyboard.isTerminal || signal.aborted ? "stopped" : "failed";
      }
      input = answers;
      justApproved =
        approvals.length === 1 && approvals[0]?.commands.length === 1 ? approvals[0].commands[0] : undefined;
    }
  }

  private async respond(input: InputItem[], justApproved: string | undefined, signal: AbortSignal) {
    const { app, caller, model, saved, screen } = this.options;
    const request: CreateResponseRequest = {
      model,
      input,
      instructions: model === LITERAL ? undefined : instructionsFor(saved.state),
      previous_response_id: saved.state.lastResponseId,
      tools: [{ type: "shell", environment: { type: "container_reference", container_id: saved.id } }],
    };
    const id = newId("response");
    const sink = new LiveView(screen, {
      justApproved,
      signal,
      answerRepeatsOutput: model === LITERAL && Boolean(process.stdout.isTTY),
      onCreated: () => saved.save({ lastResponseId: id, wasReplaced: false }),
    });
    const { response, error } = await app.responses.create(caller, request, { id, sink }, signal);
    // The agent keeps no log, which is where the message of an internal error sends its reader.
    if (error?.code === "internal_error") screen.warnOnce(inspect(error.cause));
    return response;
  }

  private conclude({ status, error, incomplete_details }: ResponseObject): TurnEnding {
    if (status === "completed") return "answered";
    if (status === "cancelled") return "stopped";
    if (incomplete_details?.reason === "max_steps") {
      this.options.screen.line(
        "shellyard: The model has used all steps of this turn (max_steps). Tell it to go on.",
        "red",
      );
      return "failed";
    }
    const cause = incomplete_details?.reason === "content_filter" ? "a content filter" : "the model's limit on tokens";
    this.options.screen.line(`shellyard: ${error?.message ?? `The answer was cut off by ${cause}.`}`, "red");
    return "failed";
  }

  /** Undefined if the user would rather end the turn, or cannot be asked. */
  private async askAbout(approvals: Approval[]): Promise<InputItem[] | undefined> {
    const answers: InputItem[] = [];
    for (const approval of approvals) {
      const decision = await this.decide(approval);
      if (!decision) return undefined;
      answers.push({ type: "mcp_approval_response", approval_request_id: approval.id, ...decision });
    }
    return answers;
  }

  private async decide(approval: Approval): Promise<Decision | undefined> {
    const { screen, keyboard, saved } = this.options;
    const call = describeCall(approval);
    screen.line(call, "bold");
    if (!keyboard.isTerminal) {
      const flag = saved.state.isLocal ? "--acknowledge-unsafe" : "--yes";
      screen.line(`shellyard: This was not run: there is no terminal to ask on. ${flag} runs commands unasked.`, "red");
      return undefined;
    }

    const lines = call.split("\n").length;
    const isLong = lines > SHORT_CALL.lines || call.length > SHORT_CALL.characters;
    const what = approval.commands.length > 1 ? `these ${approval.commands.length} commands` : "this";
    const size = isLong ? ` (${pluralize(lines, "line")}, ${call.length} characters)` : "";
    for (;;) {
      const reply = await keyboard.ask(`Run ${what}${size}${saved.state.isLocal ? " on this machine" : ""}? [y/n] `);
      if (reply.type !== "text") return undefined;
      if (/^y(es)?$/i.test(reply.text)) return { approve: true };
      const refusal = /^no?(?:[\s,.:;]+(.*))?$/is.exec(reply.text);
      if (refusal) return { approve: false, reason: refusal[1] || undefined };
      screen.line("Type y, or n, or n and a reason for the model. Ctrl-C ends the turn.", "dim");
    }
  }
}
