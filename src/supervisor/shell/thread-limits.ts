import type { SupervisorConfig } from "../../channel/messages.js";

/**
 * Programs that count the host's CPUs would start far more threads than the limit lets run. `nproc`, OpenBLAS, MKL and
 * PyTorch all follow the first of these. Java and Rust read the limit themselves.
 */
const THREAD_VARIABLES = ["OMP_NUM_THREADS", "GOMAXPROCS", "PYTHON_CPU_COUNT", "PYTEST_XDIST_AUTO_NUM_WORKERS"];

/** Returns those of the variables that the image does not set itself. */
export function threadLimits({ env }: SupervisorConfig, cpus: number | undefined): Record<string, string> {
  if (cpus === undefined) return {};
  const unset = THREAD_VARIABLES.filter((name) => !(name in env));
  return Object.fromEntries(unset.map((name) => [name, String(Math.ceil(cpus))]));
}
