// In a pod or on Podman, joins the stdio of an exec to the supervisor's socket.

import { connect } from "node:net";

const RETRY_MS = 25;
/** A container counts as running a moment before its supervisor listens. */
const giveUpAt = Date.now() + 15_000;

function relay(path: string): void {
  const socket = connect(path, () => {
    socket.on("close", () => process.exit());
    // Tells the server that the exec has come through. A handshake skips it.
    process.stdout.write("\n");
    process.stdin.pipe(socket).pipe(process.stdout);
  });
  socket.on("error", () => {
    if (Date.now() > giveUpAt || socket.bytesWritten > 0) process.exit(1);
    setTimeout(relay, RETRY_MS, path);
  });
}

relay(process.argv[2] ?? "");
