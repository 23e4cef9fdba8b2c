export default { test: { globalSetup: "setup.js", testTimeout: 60_000 } };
