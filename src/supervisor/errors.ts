export const errorCode = (error: unknown): string | undefined => (error as NodeJS.ErrnoException).code;

export const errnoError = (code: string, message: string): Error => Object.assign(new Error(message), { code });

/** For reads of files and processes that may vanish, or be out of reach, at any moment. */
export function attempt<T>(action: () => T): T | undefined {
  try {
    return action();
  } catch {
    return undefined;
  }
}
