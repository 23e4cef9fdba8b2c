/** Ends the supervisor, and with it the sandbox, when no server has been heard from for too long. */
export class IdleStop {
  private timer: NodeJS.Timeout | undefined;

  constructor(
    lingerMs: number,
    private readonly isBusy: () => boolean,
  ) {
    this.setLinger(lingerMs);
  }

  setLinger(lingerMs: number): void {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => (this.isBusy() ? this.postpone() : process.exit(0)), lingerMs);
  }

  postpone(): void {
    this.timer?.refresh();
  }
}
