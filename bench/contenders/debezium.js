import { createHash } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { removeFolder, tempFolder } from '../../test/support/folders.js';
import { fetchJars } from '../../test/support/maven.js';
import { outputOf, startProcess } from '../../test/support/processes.js';
import { toolsFolder } from '../../test/support/programs.js';
import { ensureInstalled } from '../ensure-installed.js';
import { createSlot } from '../start-peer.js';

const [POM, ...SOURCES] = ['pom.xml', 'Publisher.java', 'KafkaPublisher.java'].map((name) =>
  fileURLToPath(new URL(`../peers/debezium/${name}`, import.meta.url)),
);
const BUILD_ID = createHash('sha256')
  .update(Buffer.concat([POM, ...SOURCES].map((file) => readFileSync(file))))
  .digest('hex')
  .slice(0, 12);
const FOLDER = join(toolsFolder, `debezium-${BUILD_ID}`);
export const CLASS_PATH = `${FOLDER}:${FOLDER}/*`;
const VERSION = /<debezium.version>([\d.]+\d)/.exec(readFileSync(POM, 'utf8'))[1];

// The collector with the best throughput, in a heap that is ample for the queue and no larger: memory is compared too.
const JVM_OPTIONS = ['-XX:+UseParallelGC', '-Xmx384m'];
// dbnotify's own default.
const MAX_IN_FLIGHT = 2048;

export const postgresSettings = ({ postgres, database, slot }) => ({
  'connector.class': 'io.debezium.connector.postgresql.PostgresConnector',
  'database.hostname': '127.0.0.1',
  'database.port': postgres.port,
  'database.user': 'postgres',
  'database.dbname': database.name,
  'database.sslmode': 'disable',
  'plugin.name': 'pgoutput',
  'slot.name': slot,
  'publication.name': slot,
  'publication.autocreate.mode': 'disabled',
  'message.prefix.exclude.list': '.*',
});

export const mysqlSettings = ({ mysql, mysqlDatabase }) => ({
  'connector.class': 'io.debezium.connector.mysql.MySqlConnector',
  'database.hostname': '127.0.0.1',
  'database.port': mysql.port,
  'database.user': 'root',
  'database.password': '',
  'database.ssl.mode': 'disabled',
  'database.server.id': 5400,
  'database.include.list': mysqlDatabase.name,
  'driver.connectionTimeZone': 'UTC',
  // By default it keeps this in Kafka.
  'schema.history.internal': 'io.debezium.relational.history.MemorySchemaHistory',
  'schema.history.internal.store.only.captured.tables.ddl': true,
  'include.schema.changes': false,
  // It would take being held for a dead connection.
  'connect.keep.alive': false,
});

const engineSettings = ({ slot, favourLatency, kafka }, folder) => ({
  name: slot,
  'topic.prefix': 'bench',
  'snapshot.mode': 'no_data',
  'offset.storage.file.filename': join(folder, 'offsets'),
  // One message a change, without a schema.
  'converter.schemas.enable': false,
  'tombstones.on.delete': false,
  // By default it sleeps for 500 ms whenever it finds nothing, and has batches of 2,048 in a queue of 8,192.
  'poll.interval.ms': favourLatency ? 1 : 5,
  'max.batch.size': kafka ? 8192 : 4096,
  'max.queue.size': kafka ? 32_768 : 16_384,
  'record.processing.threads': favourLatency ? 1 : 2,
});

const producerSettings = ({ kafka }) => ({
  'bootstrap.servers': kafka.addresses.plain,
  // As dbnotify writes.
  acks: 'all',
  'enable.idempotence': true,
  'compression.type': 'none',
  // By default it sends batches of 16 kB at once, from a buffer of 32 MB, through a socket buffer of 128 kB.
  'batch.size': 2 ** 19,
  'linger.ms': 20,
  'buffer.memory': 2 ** 26,
  'max.request.size': 2 ** 22,
  'send.buffer.bytes': -1,
});

function writeProperties(file, settings) {
  const lines = Object.entries(settings).map((pair) => `${pair.join('=')}\n`);
  writeFileSync(file, lines.join(''));
  return file;
}

export const debezium = {
  name: 'debezium',
  note: `${VERSION} embedded, pgoutput or the binary log, JSON without schemas, ${MAX_IN_FLIGHT} in flight to MQTT or Kafka's own producer, ${JVM_OPTIONS.join(' ')}; no filter`,

  async install() {
    await ensureInstalled(['default-jdk-headless'], () => outputOf('javac', ['-version']));
    if (existsSync(join(FOLDER, 'Publisher.class'))) return;
    console.error('Installing Debezium from Maven Central…');
    fetchJars(POM, FOLDER);
    await outputOf('javac', ['-proc:none', '-cp', CLASS_PATH, '-d', FOLDER, ...SOURCES]);
  },

  async start(job) {
    if (!job.mysql) await createSlot(job);
    const folder = tempFolder('debezium');
    const settings = { ...engineSettings(job, folder), ...(job.mysql ? mysqlSettings(job) : postgresSettings(job)) };
    const file = writeProperties(join(folder, 'engine.properties'), settings);
    const args = job.kafka
      ? ['KafkaPublisher', file, writeProperties(join(folder, 'producer.properties'), producerSettings(job)), job.topic]
      : ['Publisher', file, job.mosquitto.port, job.topic, job.qos, MAX_IN_FLIGHT].map(String);
    const quiet = '-Dorg.slf4j.simpleLogger.defaultLogLevel=warn';
    const peer = startProcess('java', [...JVM_OPTIONS, quiet, '-cp', CLASS_PATH, ...args]);
    await peer.waitUntil(() => peer.lines.includes('ready'), 'Debezium to start');
    return {
      pids: [peer.pid],
      waitUntil: peer.waitUntil,
      async stop() {
        await peer.stop('SIGKILL');
        removeFolder(folder);
      },
    };
  },
};
