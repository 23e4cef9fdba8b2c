import type { Fifos } from "./fifos.js";
import { type DataHandler, OutputPipe } from "./output-pipe.js";

const MAX_IDLE = 8;

/** Lends pipes to commands. One that a command leaves clean stays open for the next, which spares it the set-up. */
export class OutputPipes {
  private readonly idle: OutputPipe[] = [];

  constructor(private readonly fifos: Fifos) {}

  async take(onData: DataHandler): Promise<OutputPipe> {
    const pipe = this.idle.pop() ?? (await this.open());
    pipe.lend(onData);
    return pipe;
  }

  async giveBack(pipe: OutputPipe): Promise<void> {
    if (!(await pipe.finish())) return;
    if (this.idle.length < MAX_IDLE) this.idle.push(pipe);
    else pipe.close();
  }

  private async open(): Promise<OutputPipe> {
    const path = await this.fifos.take();
    return new OutputPipe(path, () => this.fifos.giveBack(path));
  }
}
