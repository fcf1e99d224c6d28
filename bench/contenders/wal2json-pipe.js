import { closeSync, openSync } from 'node:fs';
import { join } from 'node:path';
import { tempFolder } from '../../test/support/folders.js';
import { outputOf, startProcess } from '../../test/support/processes.js';
import { findProgram } from '../../test/support/programs.js';
import { ensureInstalled } from '../ensure-installed.js';

const PLUGIN_OPTIONS = [
  'format-version=2',
  'include-transaction=false',
  'add-tables=public.orders',
  'add-msg-prefixes=none',
];

export const wal2jsonPipe = {
  name: 'wal2json-pipe',
  note: 'pg_recvlogical | mosquitto_pub; no filter, nothing stored, and its JSON is made by the server',

  async install({ postgres }) {
    findProgram('mosquitto_pub');
    await ensureInstalled([`postgresql-${postgres.version}-wal2json`], () => postgres.query("load 'wal2json'"));
  },

  async start({ postgres, mosquitto, database, slot, topic, qos }) {
    await database.query("select pg_create_logical_replication_slot($1, 'wal2json')", [slot]);
    // A named pipe in place of a shell's, so that we know both process ids.
    const path = join(tempFolder('pipe'), 'changes');
    await outputOf('mkfifo', [path]);
    const pipe = openSync(path, 'r+');
    const publisher = startProcess(
      findProgram('mosquitto_pub'),
      ['-h', '127.0.0.1', '-p', String(mosquitto.port), '-t', topic, '-q', String(qos), '-k', '3600', '-l'],
      { stdio: [pipe, 'pipe', 'pipe'] },
    );
    const options = PLUGIN_OPTIONS.map((option) => `--option=${option}`);
    const reader = startProcess(
      join(postgres.binDir, 'pg_recvlogical'),
      ['-d', database.url, '--slot', slot, '--start', '--no-loop', '--fsync-interval=0', '-f', '-', ...options],
      { stdio: ['ignore', pipe, 'pipe'] },
    );
    closeSync(pipe);
    return {
      pids: [reader.pid, publisher.pid],
      waitUntil: reader.waitUntil,
      stop: () => Promise.all([reader.stop('SIGKILL'), publisher.stop('SIGKILL')]),
    };
  },
};
