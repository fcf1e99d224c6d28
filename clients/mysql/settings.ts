// No error here quotes the URL, any part of which may be a password gone astray.

import { text } from '../../base/config/job-fields.js';
import { NotifyError } from '../../base/notify-error.js';
import type { DatabaseType } from '../../plugin/connector.js';
import { checkLogin, loginProperties } from '../database-login.js';
import { parseDatabaseUrl } from '../database-url.js';

const TLS_MODES = ['DISABLED', 'PREFERRED', 'REQUIRED', 'VERIFY_CA', 'VERIFY_IDENTITY'] as const;

export type Address = { readonly host: string; readonly port: number } | { readonly path: string };

export interface MysqlUrl {
  readonly addresses: readonly Address[];
  readonly database: string;
  readonly user: string | undefined;
  readonly password: string | undefined;
  readonly tlsMode: (typeof TLS_MODES)[number];
  readonly authoritiesFile: string | undefined;
}

export const isMysqlUrl = (url: string): boolean => /^(mysql|mariadb):\/\//i.test(url);

function badUrl(
  cause: string,
  remedy = 'Write mysql://user:password@host:3306/database, with any of / ? # @ % & in the password percent-encoded.',
): NotifyError {
  return new NotifyError({ code: 'MYSQL_SETTINGS', message: `The URL ${cause}`, remedy });
}

export function readUrl(url: string): MysqlUrl {
  if (!isMysqlUrl(url)) throw badUrl('does not start with mysql:// or mariadb://');
  const pairs = parseDatabaseUrl(url, badUrl).map(([key, value]) => [key.toLowerCase().replace(/[-_]/g, ''), value]);
  const parts: Record<string, string | undefined> = Object.fromEntries(pairs);
  const { user, password, host = '', port = '', dbname, socket, sslmode = 'PREFERRED', sslca, ...unknown } = parts;
  if (Object.keys(unknown).length > 0) {
    throw badUrl('has a parameter that dbnotify does not know', 'Use only ssl-mode, ssl-ca and socket.');
  }
  if (!dbname) throw badUrl('names no database');
  const tlsMode = TLS_MODES.find((mode) => mode === sslmode.toUpperCase().replace('-', '_'));
  if (!tlsMode) throw badUrl('has an unknown ssl-mode', `Write one of ${TLS_MODES.join(', ')}.`);
  const servers = host.split(',').map((name, index) => {
    const digits = port.split(',')[index] || '3306';
    if (!/^[1-9]\d*$/.test(digits) || Number(digits) > 65_535) throw badUrl('has a port that is not from 1 to 65535');
    return { host: name || 'localhost', port: Number(digits) };
  });
  const addresses = socket ? [{ path: socket }] : servers;
  return { addresses, database: dbname, user, password, tlsMode, authoritiesFile: sslca };
}

export const mysqlDatabase: DatabaseType = {
  type: 'mysql',
  settings: {
    properties: {
      url: { ...text('Of MySQL or MariaDB, such as mysql://user:password@host:3306/database.'), isUrl: true },
      ...loginProperties,
    },
    required: ['url'],
  },
  checkSettings: (settings) => checkLogin(settings, readUrl, { code: 'MYSQL_SETTINGS' }),
  traits: { hasSchemas: false, isOnlyRead: true },
  isSame(a, b) {
    const [left, right] = [readUrl(String(a.url)), readUrl(String(b.url))];
    const listed = new Set(left.addresses.map((address) => JSON.stringify(address)));
    return left.database === right.database && right.addresses.some((address) => listed.has(JSON.stringify(address)));
  },
};
