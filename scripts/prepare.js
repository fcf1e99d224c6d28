// npm runs this before it packs or links the package. `npm install --global .` installs none of a folder's
// dependencies, so in a fresh clone they are installed here, which runs this script again with the compiler in place.
import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

const COMPILER = 'node_modules/typescript/bin/tsc';
const BUILD = ['scripts/copy-kafka-library.js', COMPILER, 'scripts/write-schemas.js'];
const root = fileURLToPath(new URL('..', import.meta.url));
const env = { ...process.env, npm_config_global: 'false', npm_config_location: 'project', npm_config_dry_run: 'false' };

const hasCompiler = existsSync(new URL(`../${COMPILER}`, import.meta.url));
for (const script of hasCompiler ? BUILD : ['scripts/set-up.js']) {
  const { status } = spawnSync(process.execPath, [script], { cwd: root, env, stdio: 'inherit' });
  if (status !== 0) process.exit(status ?? 1);
}
