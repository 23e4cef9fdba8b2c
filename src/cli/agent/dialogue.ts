import { messageOf } from "../../util/errors.js";
import { pluralize } from "../../util/text.js";
import type { AgentContainer } from "./agent-container.js";
import type { Conversation, TurnEnding } from "./conversation.js";
import type { Keyboard } from "./keyboard.js";
import type { Project } from "./project.js";
import { Review } from "./review.js";
import type { Screen } from "./screen.js";

export interface DialogueOptions {
  conversation: Conversation;
  agentContainer: AgentContainer;
  project: Project | undefined;
  screen: Screen;
  keyboard: Keyboard;
}

const HELP = `/diff    show what has changed in the container's copy of the project
/apply   copy those changes back
/exit    leave; so does Ctrl-D
Ctrl-C stops the running command and ends the turn. Anything else goes to the model.`;

const EXIT_CODES: Record<TurnEnding, number> = { answered: 0, failed: 1, stopped: 130 };

/** What the user can do in a session, at its prompt or through flags. */
export class Dialogue {
  constructor(private readonly options: DialogueOptions) {}

  /** Takes turns until the user leaves. */
  async converse(task: string | undefined): Promise<void> {
    const { keyboard, screen, project } = this.options;
    if (task) await this.takeTurn(task);
    for (let wasInterrupted = false; ; ) {
      screen.line("");
      const reply = await keyboard.ask("you> ", { remembers: true });
      if (reply.type === "end" || (reply.type === "interrupt" && wasInterrupted)) break;
      wasInterrupted = reply.type === "interrupt";
      if (reply.type === "interrupt") screen.line("Ctrl-C again, or Ctrl-D, leaves.", "dim");
      else if (/^(\/exit|\/quit|exit|quit)$/.test(reply.text)) break;
      else if (/^\/[a-z?]+$/.test(reply.text)) await this.runSlashCommand(reply.text);
      else if (reply.text) await this.takeTurn(reply.text);
    }
    const review = project && !keyboard.mustLeave ? await this.review() : undefined;
    if (review?.count) await review.offer();
  }

  /** One turn at most, and then what the flags ask. Resolves with the exit code. */
  async runOnce(task: string | undefined, { diff, apply }: { diff?: boolean; apply?: boolean }): Promise<number> {
    const { project, screen } = this.options;
    const ending = task ? await this.takeTurn(task) : "answered";
    if (!project || ending === "stopped") return EXIT_CODES[ending];
    const review = await this.review();
    if (!review) return 1;
    if (diff) review.showDiff();
    else review.list();
    if (apply && ending === "answered") return (await review.apply()) > 0 ? 1 : 0;
    if (review.count > 0)
      screen.line(
        `${pluralize(review.count, "change")} not copied back. Resume with --diff to see them, or --apply to copy them.`,
        "yellow",
      );
    return EXIT_CODES[ending];
  }

  private async takeTurn(text: string): Promise<TurnEnding> {
    const { agentContainer, conversation, screen } = this.options;
    const ending = await this.attempt(async (signal) => {
      await agentContainer.enter(signal);
      return conversation.takeTurn(text, signal);
    });
    if (ending === "stopped") screen.line("Stopped.", "yellow");
    return ending;
  }

  private async runSlashCommand(command: string): Promise<void> {
    const { screen, project } = this.options;
    if (command !== "/diff" && command !== "/apply") return screen.line(HELP);
    if (!project) return screen.line("No folder was copied in. That takes --project DIR, without --local.");
    const review = await this.review();
    if (command === "/diff") review?.showDiff();
    else await review?.offer();
  }

  private async review(): Promise<Review | undefined> {
    const { agentContainer, project, screen, keyboard } = this.options;
    if (!project) return undefined;
    const comparison = await this.attempt(async (signal) =>
      project.compare(await agentContainer.enter(signal), signal),
    );
    return typeof comparison === "string" ? undefined : new Review(comparison, project, screen, keyboard);
  }

  /** Neither Ctrl-C nor an error ends the session. */
  private attempt<Result>(work: (signal: AbortSignal) => Promise<Result>): Promise<Result | "stopped" | "failed"> {
    return this.options.keyboard.interruptibly((signal) =>
      work(signal).catch((error) => {
        if (signal.aborted) return "stopped" as const;
        this.options.screen.line(`shellyard: ${messageOf(error)}`, "red");
        return "failed" as const;
      }),
    );
  }
}
