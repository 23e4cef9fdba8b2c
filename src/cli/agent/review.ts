import { messageOf } from "../../util/errors.js";
import { oneLine } from "../../util/escape.js";
import { pluralize } from "../../util/text.js";
import type { Change, Comparison } from "./changes.js";
import { describeChange, renderDiff } from "./diff.js";
import type { Keyboard } from "./keyboard.js";
import type { Project } from "./project.js";
import type { Screen } from "./screen.js";

/** One look at the container's changes. What is copied is what was shown, whatever the container does meanwhile. */
export class Review {
  constructor(
    private readonly comparison: Comparison,
    private readonly project: Project,
    private readonly screen: Screen,
    private readonly keyboard: Keyboard,
  ) {}

  get count(): number {
    return this.comparison.changes.length;
  }

  list(): void {
    for (const change of this.comparison.changes) this.screen.line(`  ${describeChange(change)}`);
    this.listRefused();
  }

  showDiff(): void {
    for (const [text, style] of this.comparison.changes.flatMap(renderDiff))
      this.screen.line(text, style, process.stdout);
    this.listRefused();
  }

  /** Lists the changes, and copies them if the user says so. Resolves with the number that is left. */
  async offer(): Promise<number> {
    this.list();
    while (this.count > 0) {
      const question = `Copy ${pluralize(this.count, "change")} to ${oneLine(this.project.root)}? [y/n, d for the diff] `;
      const answer = await this.choose(question, ["yes", "no", "diff"]);
      if (answer !== "diff") return answer === "yes" ? this.apply() : this.count;
      this.showDiff();
    }
    return 0;
  }

  /** Resolves with the number of changes that were not copied. */
  async apply(): Promise<number> {
    // Deletions go first, since a file may give way to a folder of its name.
    const inOrder = this.comparison.changes.toSorted((a, b) => Number(Boolean(a.theirs)) - Number(Boolean(b.theirs)));
    let copied = 0;
    for (const change of inOrder) {
      try {
        if (change.isConflict && !(await this.mayOverwrite(change))) throw new Error("you have changed it too");
        this.project.apply(change);
        copied++;
      } catch (error) {
        this.screen.line(oneLine(`Not copied: ${change.path}: ${messageOf(error)}.`), "yellow");
      }
    }
    this.project.save();
    if (this.count > 0) this.screen.line(`Copied ${pluralize(copied, "change")} to ${this.project.root}.`);
    return this.count - copied;
  }

  private async mayOverwrite({ path, theirs }: Change): Promise<boolean> {
    const question = `You have changed ${oneLine(path)} too. ${theirs ? "Overwrite" : "Delete"} yours? [y/n] `;
    return (await this.choose(question, ["yes", "no"])) === "yes";
  }

  /** Undefined after Ctrl-C or Ctrl-D, and with no terminal. */
  private async choose<Word extends string>(question: string, words: Word[]): Promise<Word | undefined> {
    for (;;) {
      const reply = await this.keyboard.ask(question);
      if (reply.type !== "text") return undefined;
      const word = words.find((candidate) => [candidate, candidate.charAt(0)].includes(reply.text.toLowerCase()));
      if (word) return word;
    }
  }

  private listRefused(): void {
    for (const { path, reason } of this.comparison.refused)
      this.screen.line(oneLine(`  refused ${path}: ${reason}`), "yellow");
    if (this.count === 0) this.screen.line("There are no changes to copy back.", "dim");
  }
}
