import { fileURLToPath, URL } from "node:url";

/** Returns the path of a file of this package. This module is two folders below the root in `src/`, in `dist/` and in the bundles. */
export const packagePath = (relative: string): string => fileURLToPath(new URL(`../../${relative}`, import.meta.url));
