import type { BrokerStatus, DatabaseStatus, HostStatus } from '../../status/types.js';
import { type Child, type View, view } from './dom.js';
import { count, duration, rate } from './figures.js';
import { describeHeldBack, formatBytes, formatSeconds } from './quantities.js';
import { badge, bar, card, note } from './widgets.js';

const CROWDED_SHARE = 0.8;

const fact = (label: string, ...value: Child[]) => view('div', [view('dt', label), view('dd', value)]);

const serverView = ({ name, type, state }: DatabaseStatus | BrokerStatus, facts: Child[]): View =>
  view('li', [view('div.title', [view('h3', name), view('span.dim', type), badge(state)]), view('dl', facts)]);

function databaseView(database: DatabaseStatus): View {
  const { journalBytes, journalMaxBytes, heldLogBytes, heldChanges, logExpiresInSeconds } = database;
  const tone = journalBytes > journalMaxBytes * CROWDED_SHARE ? 'bad' : 'first';
  const { leader, isLeader, heldBack } = database;
  if (isLeader === false) return serverView(database, [fact('Leader', leader ?? 'None')]);
  return serverView(database, [
    isLeader && fact('Leader', 'This host'),
    heldBack && heldBack.by.length > 0 && fact('Held back', describeHeldBack(heldBack)),
    fact('Rate', rate(database.perSecond)),
    fact('Captured', count(database.captured)),
    heldLogBytes !== undefined && fact('Log held by slot', formatBytes(heldLogBytes)),
    heldChanges !== undefined && fact('Changes held', count(heldChanges)),
    logExpiresInSeconds !== undefined && fact('Unread log purged in', formatSeconds(logExpiresInSeconds)),
    fact(
      'Journal',
      formatBytes(journalBytes),
      view('span.dim', ` of ${formatBytes(journalMaxBytes)}`),
      bar('Share of the journal in use', journalBytes, journalMaxBytes, tone),
    ),
  ]);
}

const brokerView = (broker: BrokerStatus): View =>
  serverView(broker, [
    fact('Rate', rate(broker.perSecond)),
    fact('Delivered', count(broker.delivered)),
    fact('In flight', count(broker.inFlight)),
    fact('Backlog', count(broker.backlog)),
    fact('Lag', duration(broker.lagSeconds)),
  ]);

const listCard = (title: string, items: View[]) => card(title, [items.length > 0 ? view('ul', items) : note('None.')]);

export function serverViews({ databases, brokers, jobs }: HostStatus): View[] {
  if (jobs.length > 0 && databases.length + brokers.length === 0) return [];
  return [listCard('Databases', databases.map(databaseView)), listCard('Brokers', brokers.map(brokerView))];
}
