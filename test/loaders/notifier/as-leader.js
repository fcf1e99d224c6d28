// Preloaded, it makes a plain host take its state folder for a leader's. A test can then choose how old the record is
// that each leader starts from, and where each stops reading existing rows.

import { Capture } from '../../../dist/notifier/capture/capture.js';
import { Snapshot } from '../../../dist/notifier/snapshots/snapshot.js';
import { StateStore } from '../../../dist/notifier/state/state-store.js';

const { term, maxRows } = JSON.parse(process.env.LEADER);
const { memory } = StateStore.prototype;
const { advance } = Snapshot.prototype;

StateStore.prototype.memory = function (scope) {
  this.lead ??= { id: 'group', term, isHeld: () => true };
  return memory.call(this, scope);
};
Capture.prototype.confirm = () => {};
Snapshot.prototype.advance = function (...args) {
  const isStalled = this.progress?.rows >= (maxRows ?? Infinity);
  return isStalled ? new Promise((resolve) => setTimeout(resolve, 20)) : advance.apply(this, args);
};
