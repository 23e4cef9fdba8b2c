const RETRY_MS = 1000;

/**
 * For a write that records something which has happened anyway. If it fails, as on a full disk, the caller is told,
 * and it is tried again until it succeeds.
 */
export async function writeWithBackgroundRetry(write: () => Promise<void>): Promise<void> {
  try {
    await write();
  } catch (error) {
    setTimeout(() => writeWithBackgroundRetry(write).catch(() => {}), RETRY_MS).unref();
    throw error;
  }
}
