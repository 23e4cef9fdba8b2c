import type { Api } from "../api.js";

/** What this tab remembers of terminals: those that it opened, and the one that a reload goes back to. */

const OPENED = "shellyard-opened:";
const SHOWN = "shellyard-shown:";

export const processPath = (containerId: string, id: string): string => `/containers/${containerId}/processes/${id}`;

export const rememberOpened = (path: string): void => sessionStorage.setItem(OPENED + path, "");

export const forgetOpened = (path: string): void => sessionStorage.removeItem(OPENED + path);

export const lastTerminal = (containerId: string): string | undefined =>
  sessionStorage.getItem(SHOWN + containerId) || undefined;

export const rememberShown = (containerId: string, id = ""): void => sessionStorage.setItem(SHOWN + containerId, id);

/** A shell must not stay behind for whoever signs in next. */
export function endOwnTerminals(api: Api): void {
  for (const name of Object.keys(sessionStorage))
    if (name.startsWith(OPENED)) api.json("DELETE", name.slice(OPENED.length)).catch(() => {});
}
