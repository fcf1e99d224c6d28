import { join } from 'node:path';
import { outputOf } from '../support/processes.js';

/** Without the random key that newer versions of pg_dump put around the script. */
export async function schemaDump(server, database) {
  const dump = await outputOf(join(server.binDir, 'pg_dump'), ['--schema-only', database.url]);
  return dump.replace(/^\\(un)?restrict .*$/gm, '');
}
