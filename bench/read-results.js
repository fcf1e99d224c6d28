import { readFileSync } from 'node:fs';

function readOne(file) {
  try {
    const run = JSON.parse(readFileSync(file, 'utf8'));
    if (!run?.results || !run.machine || !run.changes) throw new Error('it has no results');
    return run;
  } catch (error) {
    throw new Error(`Cannot read ${file}: ${error.message}. Give a file that --json wrote.`);
  }
}

/** Merges files that `--json` wrote. Where two have the same case and contender, the later one's rounds count. */
export function readResults(files) {
  const runs = files.map(readOne);
  const [{ machine, changes }] = runs;
  const results = {};
  for (const [index, run] of runs.entries()) {
    if (run.machine !== machine || run.changes !== changes) {
      throw new Error(`${files[index]} and ${files[0]} differ in machine or in --changes, so they cannot be compared.`);
    }
    for (const [name, samples] of Object.entries(run.results)) results[name] = { ...results[name], ...samples };
  }
  return { machine, changes, results };
}
