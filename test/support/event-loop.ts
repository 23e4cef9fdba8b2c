/** Keeps this process's event loop from turning, as a long pass over a large request does. */
export const blockEventLoop = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
