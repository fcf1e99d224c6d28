import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));

export const read = (path) => readFileSync(join(ROOT, path), 'utf8');

const isSourceFolder = (entry) => entry.isDirectory() && !/^(\.|(node_modules|dist|test)$)/.test(entry.name);

/** Every TypeScript file of the product, by its path from the root. */
export const sources = new Map(
  readdirSync(ROOT, { withFileTypes: true })
    .filter(isSourceFolder)
    .flatMap(({ name }) => readdirSync(join(ROOT, name), { recursive: true }).map((file) => `${name}/${file}`))
    .filter((path) => path.endsWith('.ts'))
    .map((path) => [path, read(path)]),
);

/** The first group of each match. */
export const captures = (text, pattern) => Array.from(text.matchAll(pattern), (match) => match[1]);
