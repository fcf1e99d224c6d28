// Loaded into the host with --import, to break it on purpose and so show that the checker notices.
import { Recorder } from '../../dist/host/group/recorder.js';
import { Outbox } from '../../dist/notifier/delivery/outbox.js';
import { Stage } from '../../dist/notifier/delivery/pending-message.js';
import { Route } from '../../dist/notifier/delivery/route.js';
import { Window } from '../../dist/notifier/delivery/window.js';
import { Session } from '../../dist/publishers/mqtt/embedded/session.js';
import { StreamCursor } from '../../dist/sources/mysql/stream/stream-cursor.js';

const { rewind } = Window.prototype;
const { resync } = Route.prototype;
const { restore } = Outbox.prototype;

/** Changes each session that the embedded broker finds stored after a restart. */
function onRestore(change) {
  const { restore } = Session;
  Session.restore = (row) => {
    const session = restore(row);
    change(session);
    return session;
  };
}

const breakages = {
  /** The embedded broker drops its subscribers' backlogs at a restart. */
  'lose-queues'() {
    onRestore((session) => {
      session.done = session.end;
    });
  },
  /** The embedded broker forgets at a restart which QoS 2 messages its subscribers have received. */
  'repeat-queues'() {
    onRestore((session) => {
      const { stageOf } = Session.prototype;
      const { windowEnd } = session;
      session.stageOf = (position) => (position < windowEnd ? undefined : stageOf.call(session, position));
    });
  },
  /** Takes whatever was in flight on a lost connection, or at a kill, for delivered. */
  lose() {
    Window.prototype.rewind = function (resumed) {
      for (const message of this.unfinished()) if (message.stage <= Stage.sent) this.finish(message);
      rewind.call(this, resumed);
    };
  },
  /** Forgets which QoS 2 messages the broker has received. */
  repeat() {
    Window.prototype.rewind = function () {
      rewind.call(this, false);
    };
  },
  /** Stores a MySQL position without the GTIDs that were read. */
  'forget-gtids'() {
    const { end } = StreamCursor.prototype;
    StreamCursor.prototype.end = function ({ opening }, at) {
      end.call(this, { opening: { ...opening, gtid: undefined } }, at);
    };
  },
  /** A group's leader records a position that its broker and jobs have not reached. */
  'record-early'() {
    const { record } = Recorder.prototype;
    Recorder.prototype.record = function () {
      this.parts &&= { readers: { all: [], checkpoint() {} }, brokers: { backlogs: [] } };
      return record.call(this);
    };
  },
  /** Sends a view's rows once, and never again. */
  stale() {
    Route.prototype.resync = function () {
      if (this.record.sweptBefore === undefined) resync.call(this);
    };
  },
  /** Mixes up the messages that it finds stored after a kill. */
  reorder() {
    Outbox.prototype.restore = function (findSource) {
      const window = restore.call(this, findSource);
      const unsent = window.unfinished().filter(({ stage, qos }) => stage === Stage.queued && qos === 2);
      const payloads = unsent.map(({ topic, qos, retain, bytes, start, end }) => [
        { topic, qos, retain },
        bytes,
        start,
        end,
      ]);
      for (const message of unsent) message.fill(...payloads.pop());
      return window;
    };
  },
};

for (const name of process.env.SABOTAGE.split(',')) breakages[name]();
