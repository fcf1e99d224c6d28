import { readFile } from 'node:fs/promises';
import pg from 'pg';
import { explain, NotifyError } from '../../../base/notify-error.js';
import { loadTls } from '../../../base/tls-settings.js';
import { quoteText } from '../quote.js';
import type { PostgresSettings } from '../settings.js';

const CONNECT_TIMEOUT_MS = 10_000;

/** What fixes the text of values, and keeps the role's or the server's time limits from ending our connections. */
const SESSION_SETTINGS = {
  DateStyle: 'ISO, YMD',
  TimeZone: 'UTC',
  IntervalStyle: 'iso_8601',
  bytea_output: 'hex',
  extra_float_digits: '3',
  lc_monetary: 'C',
  search_path: 'pg_catalog, public',
  statement_timeout: '0',
  lock_timeout: '0',
  transaction_timeout: '0',
  idle_session_timeout: '0',
  jit: 'off',
};

/** The first statement of every connection. It skips settings that the server's version lacks. */
export function sessionSetup(more: Readonly<Record<string, string>>): string {
  const values = Object.entries({ ...SESSION_SETTINGS, ...more }).map((pair) => `(${pair.map(quoteText).join(', ')})`);
  return `SELECT pg_catalog.set_config(name, value, false) FROM (VALUES ${values.join(', ')}) AS wanted (name, value)
    WHERE pg_catalog.current_setting(name, true) IS NOT NULL`;
}

/** Reads the password and certificate files anew, so that a renewed one needs no restart. */
export async function clientConfig(settings: PostgresSettings): Promise<pg.ClientConfig> {
  const { host, port, database, user, password, ssl } = parseUrl(settings.url);
  const query = new URLSearchParams(settings.url.split('?')[1]);
  return {
    host,
    port,
    // The driver takes the user's name for a missing database name, so this must follow "user".
    database: /^[^/]*\/\/[^/?]*\/[^?]/.test(settings.url) || database !== user ? database : undefined,
    user: settings.user ?? user,
    password: settings.passwordFile ? await readPassword(settings.passwordFile) : (settings.password ?? password),
    ssl: settings.tls ? await loadTls(settings.tls) : ssl,
    options: query.get('options') ?? undefined,
    application_name: query.get('application_name') ?? 'dbnotify',
    connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
    keepAlive: true,
    keepAliveInitialDelayMillis: CONNECT_TIMEOUT_MS,
  };
}

/** The driver lets a URL override every other setting, so a client that never connects takes it apart first. */
function parseUrl(url: string): pg.Client {
  // The driver verifies the peer in these modes too, but prints a warning about it.
  const connectionString = url.includes('uselibpqcompat=true')
    ? url
    : url.replace(/([?&]sslmode=)(prefer|require|verify-ca)\b/, '$1verify-full');
  try {
    return new pg.Client({ connectionString });
  } catch {
    throw new NotifyError({
      code: 'POSTGRES_SETTINGS',
      message: '"url" cannot be used',
      remedy: 'Check its percent-encoding and its ssl parameters, and that each file it names can be read.',
    });
  }
}

async function readPassword(path: string): Promise<string> {
  try {
    const bytes = await readFile(path);
    const encoding = { fffe: 'utf-16le', feff: 'utf-16be' }[bytes.toString('hex', 0, 2)] ?? 'utf-8';
    const [password] = new TextDecoder(encoding).decode(bytes).match(/[^\r\n]+/) ?? [];
    if (password === undefined) throw new Error('it is empty');
    return password;
  } catch (error) {
    throw explain(error, {
      code: 'POSTGRES_PASSWORD_FILE',
      message: 'The "passwordFile" cannot be read',
      remedy: 'Name a readable file that holds the password on its first line.',
    });
  }
}
