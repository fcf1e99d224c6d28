import { writeFileSync } from 'node:fs';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { createCertificates } from './certificates.js';
import { freePort, removeFolder, tempFolder } from './folders.js';
import { outputOf, startProcess } from './processes.js';
import { findProgram } from './programs.js';

async function accessLines(folder, users, acl) {
  const lines = [`allow_anonymous ${!users}`];
  const write = (name, content) => {
    writeFileSync(join(folder, name), `${content.join('\n')}\n`, { mode: 0o600 });
    return join(folder, name);
  };
  if (users) {
    const file = write(
      'passwords',
      Object.entries(users).map((pair) => pair.join(':')),
    );
    await outputOf(findProgram('mosquitto_passwd'), ['-U', file]);
    lines.push(`password_file ${file}`);
  }
  if (acl) lines.push(`acl_file ${write('acl', [acl].flat())}`);
  return lines;
}

/**
 * Starts a Mosquitto of our own. `port` and `url` are always plain MQTT; `tls` and `websocket` add listeners at
 * `tlsUrl`, `websocketUrl` and, with both, `secureWebsocketUrl` (and `tlsPort` and so on).
 *
 * @param {object} [options]
 * @param {string[]} [options.config] Further lines for mosquitto.conf; each replaces our default of the same name.
 * @param {boolean} [options.persistence] Keeps sessions and retained messages through `stop` (not through `kill`).
 * @param {boolean | object} [options.tls] `true`, or `{certificates, requireCertificate}`.
 * @param {boolean} [options.websocket]
 * @param {boolean} [options.unixSocket] Adds a listener at `socketPath`.
 * @param {Record<string, string>} [options.users] Passwords by user name. Anonymous clients are then refused.
 * @param {string | string[]} [options.acl] The ACL file.
 */
export async function startMosquitto(options = {}) {
  const { config = [], persistence = false, tls, websocket, unixSocket, users, acl } = options;
  const program = findProgram('mosquitto');
  const folder = tempFolder('mosquitto');
  const certificates = tls ? (tls.certificates ?? (await createCertificates())) : undefined;
  const tlsLines = tls && [
    `cafile ${certificates.ca}`,
    `certfile ${certificates.server.cert}`,
    `keyfile ${certificates.server.key}`,
    `require_certificate ${Boolean(tls.requireCertificate)}`,
  ];

  const listenerLines = [];
  async function listen(scheme, lines) {
    const port = await freePort();
    listenerLines.push(`listener ${port} 127.0.0.1`, ...lines);
    return [port, `${scheme}://127.0.0.1:${port}`];
  }
  const ownLines = [config].flat();
  const [port, url] = await listen('mqtt', ownLines);
  const [tlsPort, tlsUrl] = tls ? await listen('mqtts', tlsLines) : [];
  const websocketLines = ['protocol websockets', 'socket_domain ipv4'];
  const [websocketPort, websocketUrl] = websocket ? await listen('ws', websocketLines) : [];
  const [secureWebsocketPort, secureWebsocketUrl] =
    websocket && tls ? await listen('wss', [...websocketLines, ...tlsLines]) : [];

  const socketPath = unixSocket ? join(folder, 'socket') : undefined;
  if (socketPath) listenerLines.push(`listener 0 ${socketPath}`);

  const keyOf = (line) => line.split(' ')[0];
  const defaults = [
    `user ${userInfo().username}`,
    // By default it drops a slow subscriber's messages past 1,000.
    'max_queued_messages 10000000',
    'set_tcp_nodelay true',
    `persistence ${persistence}`,
    `persistence_location ${folder}/`,
    ...(await accessLines(folder, users, acl)),
  ].filter((line) => !ownLines.some((own) => keyOf(own) === keyOf(line)));
  const configFile = join(folder, 'mosquitto.conf');
  writeFileSync(configFile, `${[...defaults, ...listenerLines].join('\n')}\n`);

  let server;
  async function start() {
    if (server?.running) return;
    let ready = false;
    const onLine = (line) => {
      ready ||= /mosquitto version \S+ running/.test(line);
    };
    server = startProcess(program, ['-c', configFile], { onLine });
    await server.waitUntil(() => ready, 'Mosquitto to log that it is running');
  }

  await start();
  return {
    port,
    url,
    tlsPort,
    tlsUrl,
    websocketPort,
    websocketUrl,
    secureWebsocketPort,
    secureWebsocketUrl,
    socketPath,
    certificates,
    folder,
    get pid() {
      return server.pid;
    },
    /** The latest lines of the broker's log. */
    get log() {
      return server.lines;
    },
    start,
    stop: () => server.stop('SIGTERM'),
    kill: () => server.stop('SIGKILL'),
    async close() {
      await server.stop('SIGKILL');
      removeFolder(folder);
    },
  };
}
