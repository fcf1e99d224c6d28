import { readFile } from 'node:fs/promises';
import { createSecureContext } from 'node:tls';
import { explain } from './notify-error.js';

export interface TlsSettings {
  readonly certificateAuthoritiesFilename?: string;
  readonly certificateFilename?: string;
  readonly privateKeyFilename?: string;
  readonly allowedCipherSuites?: string;
}

export interface TlsOptions {
  readonly ca: Buffer | undefined;
  readonly cert: Buffer | undefined;
  readonly key: Buffer | undefined;
  readonly ciphers: string | undefined;
  readonly rejectUnauthorized: true;
}

const file = (description: string) => ({ type: 'string', minLength: 1, isPath: true, description });

export const tlsSchema = {
  type: 'object',
  description: 'Connects over TLS and verifies the peer.',
  additionalProperties: false,
  properties: {
    certificateAuthoritiesFilename: file('PEM file of the authorities to trust, in place of the built-in ones.'),
    certificateFilename: file('PEM file of our own certificate.'),
    privateKeyFilename: file('PEM file of our own private key.'),
    allowedCipherSuites: { type: 'string', description: 'An OpenSSL cipher list.' },
  },
  dependencies: { certificateFilename: ['privateKeyFilename'], privateKeyFilename: ['certificateFilename'] },
} as const;

/** Reads the files anew for each connection, so that a renewed certificate needs no restart. */
export async function loadTls(settings: TlsSettings): Promise<TlsOptions> {
  const read = (path: string | undefined) => (path === undefined ? undefined : readFile(path));
  try {
    const options = {
      ca: await read(settings.certificateAuthoritiesFilename),
      cert: await read(settings.certificateFilename),
      key: await read(settings.privateKeyFilename),
      ciphers: settings.allowedCipherSuites || undefined,
      rejectUnauthorized: true,
    } as const;
    createSecureContext(options);
    return options;
  } catch (error) {
    throw explain(error, {
      code: 'TLS_SETTINGS',
      message: 'The "tls" settings cannot be used',
      remedy: 'Name readable PEM files, a key that belongs to the certificate, and ciphers that OpenSSL knows.',
    });
  }
}
