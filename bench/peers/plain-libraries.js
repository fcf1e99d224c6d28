// What a careful programmer would write with the same libraries: pg-logical-replication's parser, JSON.stringify and
// mqtt.publish, with 1,000 messages in flight. It sends our message shape, but has no filter and stores nothing.
import mqtt from 'mqtt';
import { LogicalReplicationService, PgoutputPlugin } from 'pg-logical-replication';

const MAX_IN_FLIGHT = 1000;

const { url, databaseName, slot, publication, brokerUrl, topic, qos } = JSON.parse(process.argv[2]);
const broker = await mqtt.connectAsync(brokerUrl);
broker.stream.setMaxListeners(0);

let socket;
let inFlight = 0;
let transaction;
let sequence = 0;

// Pausing the socket is cheaper than the library's own flow control, which awaits every message.
class PausablePlugin extends PgoutputPlugin {
  start(client, ...rest) {
    socket = client.connection.stream;
    return super.start(client, ...rest);
  }
}

function onPublished(error) {
  if (error) throw error;
  if (--inFlight < MAX_IN_FLIGHT && socket.isPaused()) socket.resume();
}

function publish({ tag, relation, old, new: row }) {
  const message = {
    operation: tag,
    transactionTimestamp: transaction.timestamp,
    transactionID: transaction.id,
    serverName: 'bench',
    databaseName,
    ownerName: relation.schema,
    tableName: relation.name,
    changeId: `${transaction.position}-${sequence++}`,
    fields: relation.columns.map(({ name }) => ({
      fieldName: name,
      beforeValue: old?.[name],
      afterValue: row?.[name],
    })),
  };
  if (++inFlight >= MAX_IN_FLIGHT) socket.pause();
  broker.publish(topic, JSON.stringify(message), { qos }, onPublished);
}

// It confirms its position every ten seconds; by default the library does so after every message.
const service = new LogicalReplicationService(
  { connectionString: url },
  { acknowledge: { auto: false, timeoutSeconds: 10 } },
);
service.on('start', () => console.log('ready'));
service.on('data', (_lsn, event) => {
  if (event.tag === 'begin') {
    const timestamp = new Date(Number(event.commitTime / 1000n)).toISOString();
    transaction = { timestamp, id: String(event.xid), position: event.commitLsn };
    sequence = 0;
  } else if (event.tag === 'insert' || event.tag === 'update' || event.tag === 'delete') {
    publish(event);
  }
});
await service.subscribe(new PausablePlugin({ protoVersion: 1, publicationNames: [publication] }), slot);
