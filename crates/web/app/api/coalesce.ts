/**
 * Runs `job` one at a time. However often it is asked for during a run, it runs once more after it.
 * The job handles its own errors.
 */
export function coalesce(job: () => Promise<void>): () => Promise<void> {
  let running: Promise<void> | undefined;
  let wanted = false;
  async function drain() {
    try {
      while (wanted) {
        wanted = false;
        await job();
      }
    } finally {
      running = undefined;
    }
  }
  return () => {
    wanted = true;
    running ??= drain();
    return running;
  };
}
