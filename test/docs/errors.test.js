import assert from 'node:assert/strict';
import { test } from 'node:test';
import { captures, read, sources } from './project-files.js';

const inSource = new Set([...sources.values()].flatMap((text) => captures(text, /\bcode:\s+'([A-Z][A-Z0-9_]*)'/g)));
const onPage = captures(read('docs/errors.md'), /^\| `([A-Z0-9_]+)` \| \S.* \|$/gm);

test('docs/errors.md explains every code in the source', () => {
  assert.ok(inSource.has('INTERNAL'), 'codes are found');
  const missing = [...inSource].filter((code) => !onPage.includes(code));
  assert.deepEqual(missing, []);
});

test('docs/errors.md has no code twice, and none that the source lacks', () => {
  const extra = onPage.filter((code, index) => !inSource.has(code) || onPage.indexOf(code) < index);
  assert.deepEqual(extra, []);
});
