// Adds each message to the Redis stream that its topic names. Redis answers the commands of one socket in order, so
// many can be in flight.
import { once } from 'node:events';
import { connect } from 'node:net';
import { createInterface } from 'node:readline';

/** @type {import('dbnotify/plugin').Plugin} */
export default {
  name: 'redis',
  contractVersion: 1,
  publishers: [
    {
      type: 'redis',
      wantsIds: true,
      carriesHeaders: true,
      settings: {
        properties: {
          host: { type: 'string', default: '127.0.0.1', description: "The server's name or address." },
          port: { type: 'integer', minimum: 1, maximum: 65_535, default: 6379, description: "The server's port." },
          password: { type: 'string', isSecret: true, description: 'The password of the default user.' },
        },
      },
      async probe(settings, signal) {
        (await logIn(settings, signal)).socket.destroy();
        return FEATURES;
      },
      async open(settings) {
        return {
          connect: async (events, signal) => publishOver(await logIn(settings, signal), events),
          async close() {},
        };
      },
    },
  ],
};

const FEATURES = { maxQos: 2, retain: false, ownHeaders: ['id', 'message'] };
const CRLF = Buffer.from('\r\n');

/** Each argument goes with its length, so no topic or value can be taken for a command. The result is a copy. */
function command(...args) {
  const parts = args.flatMap((arg) => [Buffer.from(`$${Buffer.byteLength(arg)}\r\n`), Buffer.from(arg), CRLF]);
  return Buffer.concat([Buffer.from(`*${args.length}\r\n`), ...parts]);
}

/** Only the first word of an error is passed on, since the rest may quote the row. */
function failure(reply) {
  const message = reply ? `Redis answered ${reply.split(' ')[0].slice(1)}` : 'Redis closed the connection';
  return { code: 'REDIS_FAILED', message, remedy: 'Check the settings and the log of Redis.', transient: true };
}

async function logIn({ host, port, password }, signal) {
  const socket = connect({ host, port, noDelay: true });
  const lines = createInterface({ input: socket, crlfDelay: Infinity })[Symbol.asyncIterator]();
  const nextLine = async () => (await lines.next()).value;
  const giveUp = () => socket.destroy(new Error('given up'));
  signal.addEventListener('abort', giveUp);
  try {
    await once(socket, 'connect', { signal });
    socket.write(password ? command('AUTH', password) : command('PING'));
    const reply = await nextLine();
    if (!reply?.startsWith('+')) throw failure(reply);
    return { socket, nextLine };
  } catch (error) {
    socket.destroy();
    throw error;
  } finally {
    signal.removeEventListener('abort', giveUp);
  }
}

function publishOver({ socket, nextLine }, events) {
  const unanswered = [];
  let isClosed = false;

  async function readReplies() {
    for (;;) {
      const reply = await nextLine();
      if (isClosed) return;
      // A key that holds something else concerns one entry. Any other error, such as OOM, concerns them all.
      if (reply?.startsWith('-WRONGTYPE')) events.refused(unanswered.shift(), { reason: 'the key is not a stream' });
      else if (!reply || reply.startsWith('-')) throw failure(reply);
      // The new entry's id comes on a line after its length.
      else if (!reply.startsWith('$')) events.delivered(unanswered.shift());
    }
  }
  readReplies().catch((error) => isClosed || events.failed(error));

  return {
    limits: { ...FEATURES, maxInFlight: 1000, maxInFlightAtQos2: 1000 },
    resumed: false,
    fits: () => true,
    send(messages) {
      const commands = messages.map(({ sequence, topic, id = '', headers = [], bytes, start, end }) => {
        unanswered.push(sequence);
        return command('XADD', topic, '*', 'id', id, 'message', bytes.subarray(start, end), ...headers.flat());
      });
      socket.write(Buffer.concat(commands));
    },
    async close() {
      isClosed = true;
      socket.destroy();
    },
  };
}
