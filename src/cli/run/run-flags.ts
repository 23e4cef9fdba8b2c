import type { ServiceFlag } from "./service-flag.js";

/** The flags of `shellyard run`, once they are parsed. */
export interface RunFlags {
  image?: string;
  build?: string;
  file?: string;
  target?: string;
  buildArg?: [string, string][];
  user?: string;
  workdir?: string;
  entrypoint?: string;
  include?: string[];
  exclude?: string[];
  artifact?: string[];
  artifactDir?: string;
  cache?: string[];
  cacheFile?: string;
  snapshot?: string;
  saveSnapshot?: string;
  setup?: string[];
  timeout?: number;
  grace: number;
  memory?: string;
  cpus?: number;
  env?: [string, string][];
  envFile?: [string, string][];
  allow?: string[];
  service?: ServiceFlag[];
  serviceLogs?: string;
  stdin: boolean;
  tty?: boolean;
  shellOnFailure?: boolean;
  url?: string;
  apiKey?: string;
}

/** As the value of `--workdir` or `--entrypoint`, this stands for the image's own. */
export const FROM_IMAGE = "image";
