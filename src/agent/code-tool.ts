import { z } from "zod";
import { type Figure, runPython } from "../commands/python/interpreter.js";
import type { RunningContainer } from "../containers/running-container.js";
import { formatSize } from "../protocol/common.js";
import { errors } from "../protocol/errors.js";
import type { CodeOutput } from "../protocol/items.js";
import type { Settings } from "../settings/schema.js";
import { CODE_TOOL, codeResult } from "./code-result.js";
import { SHARING_FILES } from "./shell-tool.js";
import { parseArguments, type Tool } from "./tool.js";

const definition = {
  name: CODE_TOOL,
  description:
    "Runs Python like a notebook cell, in a Linux container whose working directory is /mnt/data. Variables last " +
    "between calls, the value of a last expression is printed, and matplotlib figures are shown to the user. " +
    SHARING_FILES,
  parameters: {
    type: "object",
    properties: { code: { type: "string", description: "Python code." } },
    required: ["code"],
  },
};

const modelAction = z.object({ code: z.string() });

export interface CodeHooks {
  onStart(): void;
  /** Told of each figure's file, so that the answer can cite it. */
  onFigure(path: string): void;
}

export function codeTool(container: RunningContainer, settings: Settings, { onStart, onFigure }: CodeHooks): Tool {
  return {
    hosted: true,
    definition,
    prepare(argumentsJson) {
      const { code } = parseArguments(modelAction, argumentsJson);
      if (Buffer.byteLength(code) > settings.max_command_size) {
        throw errors.overLimit("code", formatSize(settings.max_command_size), "max_command_size");
      }
      return {
        action: { type: "code", code, containerId: container.id },
        async run({ callId, signal }) {
          const { logs, figures } = await runPython(container, code, settings, { callId, signal, onStart });
          for (const { path } of figures) onFigure(path);
          const printed: CodeOutput[] = logs ? [{ type: "logs", logs: logs.replace(/\n$/, "") }] : [];
          return codeResult([...printed, ...figures.map(toOutput)]);
        },
      };
    },
  };
}

const toOutput = ({ png, path }: Figure): CodeOutput =>
  png
    ? { type: "image", url: `data:image/png;base64,${png.toString("base64")}` }
    : { type: "logs", logs: `[shellyard] A figure is too large to show. It is saved as ${path}.` };
