// The limit for any reader in Node: counts the slot's row messages, and decodes, stores and sends nothing.
// It prints its count at each of `marks`, and for any change past the last.
import { countRows } from './count-rows.js';

const job = JSON.parse(process.argv[2]);
let nextMark = job.marks.shift();
await countRows(job, (count) => {
  if (count < nextMark) return;
  console.log(String(count));
  nextMark = job.marks.shift() ?? count + 1;
});
