// A publisher and a source that live in memory. Each keeps the contract unless it is given the name of a flaw.
import { setImmediate as nextTurn } from 'node:timers/promises';

export function toyPublisher(flaw) {
  const destination = { arrived: [], held: new Set(), isDown: false };

  function connect(events) {
    if (destination.isDown) {
      return flaw === 'ignores abort' ? new Promise(() => {}) : Promise.reject(new Error('down'));
    }
    if (flaw === 'connects once' && destination.arrived.length > 0) return Promise.reject(new Error('used up'));
    if (flaw === 'forgets its session') destination.held.clear();
    let over = false;
    function take({ sequence, qos, bytes, start, end }) {
      if (over && flaw !== 'talks after close') return;
      if (destination.isDown && flaw !== 'hides outages') {
        over = true;
        events.failed(new Error('down'));
        return;
      }
      if (flaw === 'answers before reading') events.delivered(sequence);
      if (!destination.isDown && !destination.held.has(sequence)) {
        destination.arrived.push(bytes.toString('utf8', start, end));
      }
      if (qos === 2) {
        destination.held.add(sequence);
        events.received(sequence);
      } else if (qos === 1 || flaw !== 'skips QoS 0 answers') events.delivered(sequence);
    }
    return Promise.resolve({
      limits: { maxInFlight: 50, maxInFlightAtQos2: 50, maxQos: 2, retain: false },
      resumed: true,
      fits: () => true,
      send: (messages) =>
        void setImmediate(() => (flaw === 'reorders' ? messages.toReversed() : messages).forEach(take)),
      release(messages) {
        for (const { sequence } of messages) events.delivered(sequence);
      },
      async close() {
        over = true;
      },
    });
  }

  return {
    destination,
    publisher: { type: 'toy', settings: { properties: {} }, open: async () => ({ connect, async close() {} }) },
    fixture: {
      settings: {},
      arrived: () => destination.arrived,
      interrupt: () => Object.assign(destination, { isDown: true }),
      restore: () => Object.assign(destination, { isDown: false }),
    },
  };
}

export function toySource(flaw) {
  const commits = [];
  const rows = new Map();
  let sessionCount = 0;
  const shape = {
    schema: '',
    name: 'items',
    columns: [
      { name: 'id', type: { kind: 'bigint' }, keyPosition: flaw === 'has no key' ? 0 : 1 },
      { name: 'note', type: { kind: 'text' }, keyPosition: 0 },
    ],
  };

  function encode(values) {
    const fields = values.flatMap((text) => {
      const head = Buffer.from('t....');
      head.writeUInt32BE(Buffer.byteLength(text), 1);
      return [head, Buffer.from(text)];
    });
    return Buffer.concat([Buffer.of(0, values.length), ...fields]);
  }

  async function open(_settings, { signal }) {
    const offset = flaw === 'renumbers' ? 100 * sessionCount++ : 0;
    const isOver = () => signal.aborted && flaw !== 'outlives close';
    let next = 0;
    async function pump(sink) {
      while (!isOver()) {
        await new Promise((resolve) => setTimeout(resolve, 1).unref());
        if (isOver() || next === commits.length) continue;
        const changes = commits[next++];
        sink.begin({ position: BigInt(next + offset), committedAtMs: 0 });
        for (const [ordinal, [operation, ...images]] of (flaw === 'reorders'
          ? changes.toReversed()
          : changes
        ).entries()) {
          sink.change(operation, sink.shape(shape), ordinal);
          for (const image of images) sink.row(image);
        }
        if (!sink.flush(`${next}`) && flaw !== 'ignores back-pressure') await sink.ready();
      }
    }
    return {
      describe: async ({ name }) => (name === shape.name ? shape : undefined),
      async start(sink, position = '0') {
        next = { repeats: 0, 'skips ahead': commits.length }[flaw] ?? Number(position);
        void pump(sink);
      },
      async watch() {},
      async unwatch() {},
      async readRows() {
        while (next < commits.length) await nextTurn();
        const all = [...rows.values()].slice(0, flaw === 'drops rows' ? -1 : undefined);
        return { shape, rows: Buffer.concat(all.map(encode)) };
      },
      confirm() {},
      async close() {},
    };
  }

  function store({ id, note }) {
    rows.set(id, [`${id}`, note]);
    return rows.get(id);
  }

  return {
    source: { type: 'toy', settings: { properties: {} }, open },
    fixture: {
      settings: {},
      table: { schema: '', name: 'items' },
      insert: (added) => commits.push(added.map((row) => ['insert', store(row)])),
      update: (row) => commits.push([['update', rows.get(row.id), store(row)]]),
      delete: (id) => commits.push([['delete', rows.get(id)]]) && rows.delete(id),
    },
  };
}
