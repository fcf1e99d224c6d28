import { BlockList, isIP } from 'node:net';
import { type ErrorDetails, NotifyError } from '../../base/notify-error.js';
import { type TlsSettings, tlsSchema } from '../../base/tls-settings.js';

export type ProtocolVersion = 4 | 5;

export type MqttSettings = {
  readonly url?: string;
  readonly brokerHostname?: string;
  readonly brokerPort?: number;
  readonly brokerUserName?: string;
  readonly brokerUserPassword?: string;
  readonly clientId?: string;
  readonly tls?: TlsSettings;
  readonly protocolVersion?: ProtocolVersion;
  readonly maxInFlight?: number;
  readonly maxPacketBytes?: number;
  readonly sessionExpirySeconds?: number;
  readonly keepAliveSeconds?: number;
  readonly embedded?: boolean;
};

export const DEFAULT_HOSTNAME = '127.0.0.1';
export const DEFAULT_PORTS = { mqtt: 1883, mqtts: 8883, ws: 80, wss: 443 } as const;
export const NEVER_EXPIRES = 0xffff_ffff;
/** The first byte, four bytes of length, and the most that those can count. */
export const PROTOCOL_MAX_PACKET_BYTES = 5 + 268_435_455;

export type Scheme = keyof typeof DEFAULT_PORTS;

// A character takes up to four bytes, and MQTT's strings hold 65,535.
const text = (description: string) => ({ type: 'string', maxLength: 16_383, description });
const integer = (minimum: number, maximum: number, description: string) => ({
  type: 'integer',
  minimum,
  maximum,
  description,
});

export const properties = {
  url: {
    type: 'string',
    isUrl: true,
    description: 'The address as an mqtt, mqtts, ws or wss URL, in place of brokerHostname and brokerPort.',
  },
  brokerHostname: {
    type: 'string',
    minLength: 1,
    description: 'Host name or IP address; 127.0.0.1 by default. The embedded broker listens on it.',
  },
  brokerPort: integer(1, 65_535, 'TCP port; 1883 by default, or 8883 with tls.'),
  brokerUserName: text('User name. The embedded broker demands it of its clients.'),
  brokerUserPassword: { ...text('Password. The embedded broker demands it of its clients.'), isSecret: true },
  clientId: text('MQTT client id. By default it is chosen at random once and kept in the state folder.'),
  tls: tlsSchema,
  protocolVersion: {
    type: 'integer',
    enum: [4, 5],
    description: '5, or 4 for MQTT 3.1.1. By default 5 is tried first, then 3.1.1.',
  },
  maxInFlight: integer(1, 65_535, "Most unacknowledged messages at once; never above the broker's Receive Maximum."),
  maxPacketBytes: integer(
    1024,
    PROTOCOL_MAX_PACKET_BYTES,
    'Largest packet to send, for a broker that does not announce its limit. A larger message becomes an error message.',
  ),
  sessionExpirySeconds: integer(
    0,
    NEVER_EXPIRES,
    'How long an MQTT 5 broker keeps our session while we are away; for ever by default. QoS 2 depends on it.',
  ),
  keepAliveSeconds: integer(1, 65_535, 'Time between pings; 30 by default. The broker has half as long to answer.'),
  embedded: { type: 'boolean', default: false, description: 'Runs a broker inside this process.' },
} as const;

export function isScheme(name: string): name is Scheme {
  return Object.hasOwn(DEFAULT_PORTS, name);
}

export const withoutBrackets = (hostname: string): string => hostname.replace(/^\[(.*)\]$/, '$1');

function isLoopback(hostname: string): boolean {
  const family = isIP(hostname);
  if (family === 0) return hostname.toLowerCase() === 'localhost';
  const loopback = new BlockList();
  loopback.addSubnet('127.0.0.0', 8);
  loopback.addAddress('::1', 'ipv6');
  return loopback.check(hostname, family === 6 ? 'ipv6' : 'ipv4');
}

interface Finding {
  readonly key: string;
  readonly error: NotifyError;
}

const finding = (key: string, details: Pick<ErrorDetails, 'message' | 'remedy'>): Finding => ({
  key,
  error: new NotifyError({ code: 'MQTT_SETTINGS', ...details }),
});

function* checkUrl(text: string, settings: MqttSettings): Generator<Finding> {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  const scheme = url?.protocol.slice(0, -1) ?? '';
  const isPlain = scheme === 'mqtt' || scheme === 'mqtts';
  // An unescaped "/", "?" or "#" in a password moves the rest of the address behind it.
  if (!url?.hostname || !isScheme(scheme) || url.hash || (isPlain && (url.pathname.length > 1 || url.search))) {
    yield finding('url', {
      message: '"url" is not the address of an MQTT broker',
      remedy:
        'Write mqtt://host:port, mqtts://host:port, ws://host:port/path or wss://host:port/path. ' +
        'Percent-encode a password in it, or use "brokerUserPassword".',
    });
    return;
  }
  for (const key of ['brokerHostname', 'brokerPort'] as const) {
    if (settings[key] === undefined) continue;
    yield finding(key, { message: `"url" and "${key}" both give the address`, remedy: 'Remove one of them.' });
  }
  if (settings.tls && (scheme === 'mqtt' || scheme === 'ws')) {
    yield finding('tls', {
      message: `"tls" is set, but a URL that starts with ${scheme}:// is not encrypted`,
      remedy: `Start the URL with ${scheme}s://, or remove "tls".`,
    });
  }
}

function* checkEmbedded(settings: MqttSettings): Generator<Finding> {
  for (const key of ['url', 'tls'] as const) {
    if (settings[key] === undefined) continue;
    yield finding(key, {
      message: `The embedded broker takes no "${key}"`,
      remedy: `It serves plain MQTT on "brokerHostname" and "brokerPort". Remove "${key}", or use a separate broker.`,
    });
  }
  if (settings.protocolVersion === 5) {
    yield finding('protocolVersion', {
      message: 'The embedded broker speaks MQTT 3.1.1 only',
      remedy: 'Remove "protocolVersion".',
    });
  }
  const isGuarded = settings.brokerUserName && settings.brokerUserPassword;
  if (!isGuarded && !isLoopback(withoutBrackets(settings.brokerHostname ?? DEFAULT_HOSTNAME))) {
    yield finding('brokerHostname', {
      message: 'The embedded broker would let anyone on the network read the messages',
      remedy: 'Set "brokerUserName" and "brokerUserPassword", or listen on 127.0.0.1.',
    });
  } else if (!isGuarded && settings.brokerUserName) {
    yield finding('brokerUserName', {
      message: 'The embedded broker has a user name but no password',
      remedy: 'Set "brokerUserPassword", or remove "brokerUserName".',
    });
  }
}

export function checkSettings(settings: MqttSettings): Finding[] {
  const findings: Finding[] = [];
  if (settings.embedded) findings.push(...checkEmbedded(settings));
  else if (settings.url !== undefined) findings.push(...checkUrl(settings.url, settings));

  const hostname = withoutBrackets(settings.brokerHostname ?? DEFAULT_HOSTNAME);
  if (!isIP(hostname) && /[\s:/@]/.test(hostname)) {
    findings.push(
      finding('brokerHostname', {
        message: '"brokerHostname" holds more than a host name',
        remedy: 'Give the port in "brokerPort", or the whole address in "url".',
      }),
    );
  }
  const urlHasUser = settings.url !== undefined && URL.canParse(settings.url) && new URL(settings.url).username;
  if (settings.brokerUserPassword && !settings.brokerUserName && !urlHasUser) {
    findings.push(
      finding('brokerUserPassword', { message: 'A password needs a user name', remedy: 'Set "brokerUserName".' }),
    );
  }
  return findings;
}
