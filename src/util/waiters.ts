/** Lets tasks sleep until something has changed. */
export class Waiters {
  private readonly waiting = new Set<(wasWoken: boolean) => void>();

  /** Resolves with false if the time ran out first. */
  wait(withinMs: number): Promise<boolean> {
    return new Promise((resolve) => {
      const finish = (wasWoken: boolean) => {
        clearTimeout(timer);
        this.waiting.delete(finish);
        resolve(wasWoken);
      };
      const timer = setTimeout(finish, withinMs, false);
      this.waiting.add(finish);
    });
  }

  wake(): void {
    for (const finish of this.waiting) finish(true);
  }
}
