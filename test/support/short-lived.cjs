// Loaded by test/run.js into each Node process, except in a full run. Tests start the command over a thousand times,
// mostly for a second or two, and Node's defaults suit a process that lasts. Neither change alters what a program does.
const fs = require('node:fs');

// Node reads each ES module in four trips to its thread pool, and is the only caller that names a script by URL.
const { readFile } = fs.promises;
fs.promises.readFile = async (path, ...options) =>
  path instanceof URL && path.pathname.endsWith('.js') && options.length === 0
    ? fs.readFileSync(path)
    : readFile(path, ...options);

// V8's flags differ between versions.
if (process.versions.node.startsWith('20.') && require('node:worker_threads').isMainThread) {
  // Once a flag has changed, V8 refuses the compiled code that Node carries for its own modules.
  for (const name of ['child_process', 'crypto', 'http', 'net', 'stream', 'tls']) require(`node:${name}`);
  // Optimises only code that stays hot, and collects young objects on one thread, as the other cores are busy.
  require('node:v8').setFlagsFromString('--interrupt-budget=2000000 --no-parallel-scavenge');
}
