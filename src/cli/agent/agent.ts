import { type Caller, owner } from "../../access/caller.js";
import { type App, openApp } from "../../app/open.js";
import type { Warning } from "../../protocol/warnings.js";
import type { Settings } from "../../settings/schema.js";
import { DataDirInUseError } from "../../store/database/sqlite.js";
import { pluralize, shortId } from "../../util/text.js";
import { AgentContainer } from "./agent-container.js";
import { Conversation } from "./conversation.js";
import { Dialogue } from "./dialogue.js";
import { Keyboard } from "./keyboard.js";
import { type AgentFlags, makePlan, type Plan } from "./plan.js";
import { Project } from "./project.js";
import { purgeOldSessions } from "./saved-session.js";
import { Screen } from "./screen.js";

/** Runs the agent loop in a terminal, on a data folder of its own and with no HTTP server. */
export async function runAgent(words: string[], flags: AgentFlags): Promise<void> {
  const plan = await makePlan(words, flags);
  const { saved, model, task, host, asks } = plan;
  const [screen, keyboard] = [new Screen(), new Keyboard()];
  const app = await openOwnApp(plan, screen);
  const caller: Caller = { ...owner(app.settings), approvesEverything: asks && host !== undefined };
  const { folder } = saved.state;
  const secretFiles = [plan.settings.data_dir, flags.config ?? process.env.SHELLYARD_CONFIG].flatMap(
    (path) => path || [],
  );
  const project = folder && !host ? new Project(folder, saved, plan.settings, secretFiles) : undefined;
  const parts = { app, caller, saved, project, screen, keyboard };
  const agentContainer = new AgentContainer(parts);
  const dialogue = new Dialogue({ ...parts, agentContainer, conversation: new Conversation({ ...parts, model }) });
  const isInteractive = keyboard.isTerminal && !flags.diff && !flags.apply;

  try {
    saved.save();
    purgeOldSessions(plan.settings);
    greet(plan, screen, isInteractive);
    await keyboard.interruptibly((signal) => agentContainer.enter(signal));
    if (isInteractive) await dialogue.converse(task);
    else process.exitCode = await dialogue.runOnce(task, flags);
  } finally {
    const wasUsed = saved.state.lastResponseId !== undefined;
    await agentContainer.leave(wasUsed && !host).finally(app.close);
    if (wasUsed) screen.line(farewell(plan), "dim");
    else saved.delete();
  }
}

async function openOwnApp({ settings, saved, host, asks }: Plan, screen: Screen): Promise<App> {
  const own: Settings = {
    ...settings,
    data_dir: saved.dir,
    approval: asks ? "client" : "never",
    pool_size: 0,
    // What fails in the background fails the next turn too, and is shown then.
    log_level: "silent",
    // These describe a sandbox, and would only mislead commands on a host.
    ...(host && { default_domains: [], root: "never", gvisor: false }),
  };
  const onWarning = ({ message }: Warning) => screen.warnOnce(message);
  const onProgress = (line: string) => screen.line(line, "dim");
  return openApp(own, { host, selfRemoving: true, onProgress, onWarning }).catch((error) => {
    if (!(error instanceof DataDirInUseError)) throw error;
    throw new Error(
      `The session ${shortId(saved.id)} is open in another terminal. Leave it there, or begin a new one.`,
    );
  });
}

function greet({ saved, model, host, asks }: Plan, screen: Screen, isInteractive: boolean): void {
  const place = host ? "on this machine" : "in a container";
  const keys = isInteractive ? " Ctrl-C stops a command, Ctrl-D leaves, /help tells more." : "";
  screen.line(
    `${saved.state.lastResponseId ? "Resumed" : "Session"} ${shortId(saved.id)}: ${model}, ${place}.${keys}`,
    "dim",
  );
  if (host)
    screen.line(`There is no sandbox: commands run as you, in ${host.workDir}${asks ? "" : ", unasked"}.`, "yellow");
}

function farewell({ saved, host, settings }: Plan): string {
  const command = `To go on: shellyard agent --resume ${shortId(saved.id)}`;
  return host
    ? `${command} --local`
    : `${command} (its container is kept for ${pluralize(settings.idle_minutes, "minute")})`;
}
