import { block, choice, map, text } from '../../../base/config/job-fields.js';
import type { Infer } from '../../../base/config/schema.js';
import { NotifyError } from '../../../base/notify-error.js';
import { unlessAborted } from '../../../base/waiting.js';
import type { Input, InputPlugin } from '../../../plugin/input.js';
import type { SettingFinding } from '../../../plugin/settings-reader.js';
import type { QueueMemory } from './queue-consumer.js';
import type { QueueAddress } from './queue-link.js';
import { findingsOf, parseServer, type RabbitMqInputSettings } from './settings.js';

const schema = block(
  'Reads a RabbitMQ queue.',
  {
    server: { ...text('user:password@host:port, or an amqp:// or amqps:// URL.'), isUrl: true },
    vhost: text('The virtual host.'),
    queue: text('The queue to read.'),
    control: block('When a message is acknowledged.', {
      consistency: choice('What a crash may do to a message.', ['at-least-once', 'at-most-once']),
    }),
    properties: map('Consumer settings: "eof.after.idle" and "consumer.name".', { type: 'string', isLiteral: true }),
  },
  ['server', 'queue'],
);

export const rabbitMqPlugin: InputPlugin<RabbitMqInputSettings> = {
  type: 'rabbitmq',
  settings: schema,
  gives: 'messages',
  parse({ server, vhost, queue, control = {}, properties = {} }: Infer<typeof schema>) {
    if (server === undefined || queue === undefined) return undefined;
    return { server, vhost, queue, consistency: control.consistency ?? 'at-least-once', properties };
  },
  create(settings, reader) {
    reader.place(checkRabbitMqSettings(settings));
    return rabbitMqInput(settings);
  },
};

/** What a restart of the server, or a queue that is being declared again, looks like for a while. */
const PASSING_CODES = ['RABBITMQ_QUEUE_MISSING', 'RABBITMQ_VHOST'];

export const checkRabbitMqSettings = (settings: RabbitMqInputSettings): SettingFinding[] => [...findingsOf(settings)];

export function rabbitMqInput(settings: RabbitMqInputSettings): Input {
  const { queue } = settings;
  const server = parseServer(settings.server);
  const vhost = settings.vhost || server?.vhost || '/';
  const memory: QueueMemory = { loaded: new Map() };
  let hasOpened = false;

  function addressOf(): QueueAddress {
    if (!server) throw checkRabbitMqSettings(settings)[0]?.error;
    return { server, place: { address: server.address, vhost, queue } };
  }

  return {
    label: `RabbitMQ queue ${queue}`,
    identity: JSON.stringify(['rabbitmq', server?.address, vhost, queue]),
    settings,
    async open(context) {
      const { QueueSession } = await import('./queue-session.js');
      try {
        const session = await QueueSession.open(addressOf(), settings, memory, context);
        hasOpened = true;
        return session;
      } catch (error) {
        if (!hasOpened || !(error instanceof NotifyError) || !PASSING_CODES.includes(error.code)) throw error;
        throw error.with({ transient: true });
      }
    },
    async check({ job, signal }) {
      const { QueueLink } = await import('./queue-link.js');
      const link = await QueueLink.open(addressOf(), `dbnotify check ${job}`, signal);
      try {
        await unlessAborted(signal, link.countReady());
        return [];
      } finally {
        await link.close();
      }
    },
    async reset(point) {
      if (point === 'earliest') return new Map();
      throw new NotifyError({
        code: 'RABBITMQ_NO_RESET',
        message: `The queue "${queue}" has no position to move: a job always reads its oldest message next`,
        remedy:
          'To skip what is waiting, purge the queue (rabbitmqctl purge_queue). For a renamed job, use --earliest.',
      });
    },
  };
}
