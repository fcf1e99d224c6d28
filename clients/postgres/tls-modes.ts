import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { isIP } from 'node:net';
import { type ConnectionOptions, checkServerIdentity, createSecureContext, type SecureVersion } from 'node:tls';
import { explain } from '../../base/notify-error.js';
import { loadTls, SYSTEM_AUTHORITIES, type TlsSettings } from '../../base/tls-settings.js';
import { badString } from './connection-string.js';
import { homeFile, type Parameters } from './parameters.js';

/** The ways to connect to a host over TCP, in the order to try them. `false` is without TLS. */
export async function tlsModes(
  parameters: Parameters,
  settings: TlsSettings | undefined,
  host: string,
): Promise<(ConnectionOptions | false)[]> {
  const mode = settings || parameters.sslrootcert === 'system' ? 'verify-full' : (parameters.sslmode ?? 'prefer');
  const isOptional = ['disable', 'allow', 'prefer'].includes(mode);
  if (isOptional && parameters.sslnegotiation === 'direct') {
    throw badString('has sslnegotiation=direct, but does not require TLS', 'Add sslmode=verify-full.');
  }
  if (mode === 'disable') return [false];

  const files = await readFiles(parameters, settings, isOptional);
  // Channel binding proves the server by the password. Without the name, any customer of a public authority would pass.
  const checksName =
    mode === 'verify-full' ||
    (mode === 'require' && parameters.channel_binding !== 'require') ||
    (mode === 'verify-ca' && !files.ca);
  const options: ConnectionOptions = {
    ...files,
    ...(!isIP(host) && parameters.sslsni !== '0' && { servername: host }),
    rejectUnauthorized: checksName || (files.ca !== undefined && mode !== 'no-verify'),
    checkServerIdentity(_, certificate) {
      // Unlike Node, libpq takes an address in the common name of a certificate that lists none.
      const isInCommonName =
        isIP(host) && certificate.subject?.CN === host && !certificate.subjectaltname?.includes('IP Address:');
      return checksName && !isInCommonName ? checkServerIdentity(host, certificate) : undefined;
    },
  };
  if (!isOptional) return [options];
  return mode === 'allow' ? [false, options] : [options, false];
}

async function readFiles(
  parameters: Parameters,
  settings: TlsSettings | undefined,
  isOptional: boolean,
): Promise<ConnectionOptions> {
  const own = settings && (await loadTls(settings));
  const { sslrootcert, sslcert, sslkey, sslcrl } = parameters;
  const read = (path: string | undefined) => (path ? readFile(path, 'utf8') : undefined);
  const version = (text: string | undefined) => text?.replace(/^tlsv/i, 'TLSv') as SecureVersion | undefined;
  const system = () => process.env.SSL_CERT_FILE || SYSTEM_AUTHORITIES.find((path) => existsSync(path));
  try {
    const authorities = sslrootcert === 'system' ? system() : (sslrootcert ?? homeFile('.postgresql/root.crt'));
    const ca = own?.ca ?? (await read(authorities));
    if (ca?.length === 0) throw new Error('the file of authorities is empty');
    const certificate = parameters.sslcertmode !== 'disable' && (sslcert ?? homeFile('.postgresql/postgresql.crt'));
    const key = sslkey ?? homeFile('.postgresql/postgresql.key');
    if (certificate && !key && !own?.key) throw new Error('the certificate has no sslkey');
    const revoked = await read(sslcrl ?? (ca && homeFile('.postgresql/root.crl')));
    const options = {
      // Optional TLS never consults Node's own authorities, which take 30 ms to read.
      ca: ca ?? (isOptional ? [] : undefined),
      cert: own?.cert ?? (await read(certificate || undefined)),
      key: own?.key ?? (await read(certificate ? key : undefined)),
      passphrase: parameters.sslpassword,
      // Node reads only the first list of a text.
      crl: revoked?.split(/(?<=-----END X509 CRL-----)(?=.*-----BEGIN X509 CRL)/s),
      ciphers: own?.ciphers,
      minVersion: version(parameters.ssl_min_protocol_version),
      maxVersion: version(parameters.ssl_max_protocol_version),
    };
    return { ca, secureContext: createSecureContext(options) };
  } catch (error) {
    throw explain(error, {
      code: 'POSTGRES_SETTINGS',
      message: "The connection string's TLS files cannot be used",
      remedy:
        'Name readable PEM files in sslrootcert, sslcert, sslkey and sslcrl, and give an encrypted key its sslpassword.',
    });
  }
}
