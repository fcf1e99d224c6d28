// Loaded into each test process by test/run.js. Node's own `--test-timeout` bounds a whole file on Node 20 but only each
// test on Node 24, where a file that leaves a socket open would hang the run.
const limitSeconds = Number(process.env.DBNOTIFY_TEST_TIMEOUT_SECONDS ?? 600);

if (process.env.NODE_TEST_CONTEXT) {
  setTimeout(() => {
    const open = [...new Set(process.getActiveResourcesInfo())].join(', ');
    console.error(`${process.argv[1]} did not end within ${limitSeconds} s. Still open: ${open}`);
    process.exit(1);
  }, limitSeconds * 1000).unref();
}
