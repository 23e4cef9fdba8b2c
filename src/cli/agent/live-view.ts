import type { EventSink, StreamEvent } from "../../protocol/responses/stream-events.js";
import { showCommand } from "../../util/escape.js";
import { describeFailure } from "../print.js";
import type { Screen } from "./screen.js";

export interface LiveViewOptions {
  /** A command that the user has just read and approved, and need not see again. */
  justApproved?: string | undefined;
  /** For `literal`, whose answer is the output once more. */
  answerRepeatsOutput: boolean;
  /** Called once the response is stored. */
  onCreated(): void;
  /** Once it has fired, the call's other commands do not start. */
  signal: AbortSignal;
}

/** Shows one response as it happens. */
export class LiveView implements EventSink<StreamEvent> {
  private commands: string[] = [];
  private shownCommands = 0;

  constructor(
    private readonly screen: Screen,
    private readonly options: LiveViewOptions,
  ) {}

  send(event: StreamEvent): void {
    const { screen, options } = this;
    switch (event.type) {
      case "response.created":
        options.onCreated();
        break;
      case "response.reasoning_summary_text.delta":
        screen.stream("thinking", event.delta, { style: "dim" });
        break;
      case "response.output_text.delta":
        if (!options.answerRepeatsOutput || this.shownCommands === 0)
          screen.stream("answer", event.delta, { stream: process.stdout });
        break;
      case "response.output_item.done":
        screen.endLine();
        if (event.item.type !== "shell_call") break;
        this.commands = event.item.action.commands;
        this.showCommand(0);
        break;
      case "response.shell_call_output_content.delta":
        if (event.delta.stdout) screen.stream("stdout", event.delta.stdout, { gutter: "  | " });
        if (event.delta.stderr) screen.stream("stderr", event.delta.stderr, { gutter: "  ! " });
        break;
      case "response.shell_call_output_content.done": {
        if (options.signal.aborted) break;
        const failure = describeFailure(event.output[0].outcome);
        if (failure) screen.line(`  [${failure}]`, "red");
        this.showCommand(event.command_index + 1);
        break;
      }
    }
  }

  /** Each command's output has a cap, so there is no need to hold the loop back. */
  async drained(): Promise<void> {}

  private showCommand(index: number): void {
    const command = this.commands[index];
    if (command === undefined) return;
    const isFresh = this.shownCommands++ === 0 && command === this.options.justApproved;
    if (!isFresh) this.screen.line(showCommand(command), "bold");
  }
}
