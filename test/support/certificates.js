import { chmodSync } from 'node:fs';
import { join } from 'node:path';
import { tempFolder } from './folders.js';
import { outputOf } from './processes.js';
import { findProgram } from './programs.js';

/**
 * A new authority with a server and a client certificate, as paths: `{ca, server: {cert, key}, client: {cert, key}}`.
 * `serverNames` are the subject alternative names. Call it twice for an authority that the peer does not trust.
 */
export async function createCertificates({
  serverNames = ['DNS:localhost', 'IP:127.0.0.1'],
  clientName = 'client',
} = {}) {
  const folder = tempFolder('tls');

  async function issue(file, commonName, args) {
    const pair = { cert: join(folder, `${file}.crt`), key: join(folder, `${file}.key`) };
    await outputOf(findProgram('openssl'), [
      ...'req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1'.split(' '),
      ...['-subj', `/CN=${commonName}`, '-keyout', pair.key, '-out', pair.cert, ...args],
    ]);
    chmodSync(pair.key, 0o600);
    return pair;
  }

  const authority = await issue('ca', 'dbnotify test authority', []);
  const leaf = ['-CA', authority.cert, '-CAkey', authority.key, '-addext', 'basicConstraints=critical,CA:FALSE'];
  const [server, client] = await Promise.all([
    issue('server', 'server', [...leaf, '-addext', `subjectAltName=${serverNames.join(',')}`]),
    issue('client', clientName, leaf),
  ]);
  return { ca: authority.cert, server, client };
}
