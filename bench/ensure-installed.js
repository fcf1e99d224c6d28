import { outputOf } from '../test/support/processes.js';

/** Runs `check`. If that rejects, installs Debian's `packages` when we are root, and runs it again. */
export async function ensureInstalled(packages, check) {
  try {
    await check().catch(async (error) => {
      if (process.getuid() !== 0) throw error;
      console.error(`Installing ${packages.join(', ')}…`);
      const options = { timeoutMs: 600_000, env: { DEBIAN_FRONTEND: 'noninteractive' } };
      await outputOf('apt-get', ['install', '-y', '--no-install-recommends', ...packages], options);
      await check();
    });
  } catch (error) {
    throw new Error(`Get it with \`sudo apt-get install ${packages.join(' ')}\`. ${error.message}`);
  }
}
