// Writes the JSON Schemas that the package ships, from the built declarations.
import { mkdirSync, writeFileSync } from 'node:fs';
import { builtIns } from '../dist/bin/built-ins.js';
import { schemaFiles } from '../dist/notifier/config/schema-files.js';

const folder = new URL('../dist/schemas/', import.meta.url);
mkdirSync(folder, { recursive: true });
for (const [name, text] of schemaFiles(builtIns)) writeFileSync(new URL(name, folder), text);
