import assert from "node:assert/strict";
import { once } from "node:events";
import { shellyard } from "../contenders/shellyard.js";
import { inTurns, repeat, timed } from "../measure.js";
import { type Bench, sandboxesOf, warmServer } from "./scenario.js";

const KEYS_PER_TURN = 20;

/** The time from a key until a program in a terminal has echoed it. */
export async function terminal({ peers, report, scratchDir, scaled }: Bench): Promise<void> {
  await using server = await warmServer({ scratchDir, scaled });
  await using sandboxes = await sandboxesOf([shellyard(server), ...peers]);

  const turns = {};
  const opening = sandboxes.each((sandbox) => sandbox.openTerminal?.("stty raw -echo; printf ready; cat"));
  await Promise.all(
    Object.entries(opening).map(async ([name, opened]) => {
      const { input, output } = await opened;
      assert.equal(String(await once(output, "data")), "ready");
      const press = async () => {
        input.write("x");
        assert.equal(String(await once(output, "data")), "x");
      };
      turns[name] = () => repeat(KEYS_PER_TURN, () => timed(press));
    }),
  );
  const samples = await inTurns(scaled(20), turns);
  report.compare("A key's echo in a terminal", samples.Shellyard, samples);
}
