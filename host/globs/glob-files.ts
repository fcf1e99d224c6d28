import { NotifyError } from '../../base/notify-error.js';
import { within } from '../../base/waiting.js';
import type { Capture } from '../../notifier/capture/capture.js';
import type { ConnectionsConfig, TableFileConfig } from '../../notifier/config/types.js';
import type { HostContext } from '../host-context.js';
import type { RouteRegistry } from '../route-registry.js';
import { DESCRIBE_DEADLINE_MS, outcomeOf, type TableCheck } from '../table-check.js';
import { type Outcome, TableFile } from '../table-file.js';
import type { DroppedTables } from './dropped-tables.js';
import { findSlips, hasField, hiddenFields } from './hidden-fields.js';
import {
  exclusionWarnings,
  globMistakes,
  holdsOf,
  memberName,
  noMatch,
  type Roster,
  type RosterTable,
  reviewRoster,
  scopeOf,
  taken,
} from './roster.js';

export interface GlobParts {
  readonly files: Map<string, TableFile>;
  readonly registry: RouteRegistry;
  readonly check: TableCheck;
  readonly dropped: DroppedTables;
  captureOf(config: TableFileConfig | undefined): Capture | undefined;
  /** What runs, or what is stored, is out of date. */
  changed(): void;
}

/**
 * Gives a file with a glob a member for each of its tables. A member is a `TableFile` whose contents are the glob's
 * last good version, so it is checked, applied, stored and reported like the file of one table, and fails alone.
 */
export class GlobFiles {
  readonly #context: HostContext;
  readonly #parts: GlobParts;
  /** Of the files that have just gone. One that was renamed and edited at once finds its own here. */
  #leftRosters: Roster[] = [];

  constructor(context: HostContext, parts: GlobParts) {
    this.#context = context;
    this.#parts = parts;
  }

  membersOf({ name }: TableFile): TableFile[] {
    return [...this.#parts.files.values()].filter((file) => file.table !== undefined && file.fileName === name);
  }

  rename(from: TableFile, to: TableFile): void {
    for (const member of this.membersOf(from)) {
      this.#handOver(member, to);
      this.#parts.files.delete(member.name);
    }
    [to.glob, to.roster, from.glob] = [from.glob, from.roster, undefined];
  }

  /** The file has gone, or now runs for one table. */
  dissolve(file: TableFile): void {
    if (file.roster) this.#leftRosters.push(file.roster);
    for (const { name } of this.membersOf(file)) this.#parts.files.delete(name);
    file.glob = file.roster = undefined;
    file.warn([]);
    this.#parts.changed();
  }

  /** Asks for the tables of the databases that have globs, if that is due. A late answer brings another pass. */
  async list(files: readonly TableFile[]): Promise<void> {
    const asking = files.flatMap((file) =>
      [file.glob?.config, file.globCandidate].flatMap(
        (config) => this.#parts.captureOf(config)?.listing.refresh(file.readAtMs) ?? [],
      ),
    );
    if (asking.length > 0) await within(DESCRIBE_DEADLINE_MS, Promise.all(asking), () => {});
  }

  /** Brings the members in line. Returns the outcomes of the contents that are, or may be, a glob that cannot run yet. */
  expand(files: readonly TableFile[], connections: ConnectionsConfig): Map<TableFile, Outcome> {
    const outcomes = new Map<TableFile, Outcome>();
    for (const file of files) {
      const outcome = this.#adopt(file);
      if (outcome) outcomes.set(file, outcome);
      const { glob } = file;
      if (!glob) continue;
      const capture = this.#parts.captureOf(glob.config);
      if (glob.config && capture) this.#chooseMembers(file, glob.config, capture);
      for (const member of this.membersOf(file).filter((each) => !each.holds(glob.bytes))) {
        member.setContent(glob.bytes);
        member.parse(connections);
      }
    }
    this.#leftRosters = [];
    return outcomes;
  }

  /** Once the members' tables are described: the outcomes of those that might show a field which is meant to be hidden. */
  checkHiding(file: TableFile): Map<TableFile, Outcome> {
    const outcomes = new Map<TableFile, Outcome>();
    const config = file.glob?.config;
    if (!config || !file.roster) return outcomes;
    const members = hiddenFields(config).length > 0 ? this.membersOf(file) : [];
    const columns = new Map(members.map((member) => [member, this.#columnsOf(member)]));
    const isKnown = members.every((it) => it.hold || it.outcome.state !== 'checking' || columns.get(it)?.length);
    const { warnings, refused } = findSlips(config, columns);
    for (const [member, error] of refused) {
      if (member.holds(member.good?.bytes)) continue;
      outcomes.set(member, isKnown ? { state: 'rejected', errors: [error] } : { state: 'checking' });
    }
    for (const table of file.roster.tables.filter(({ heirOf }) => heirOf)) {
      const member = this.#parts.files.get(memberName(file.name, table.name));
      const isWhole = table.heirOf?.hidden.every((name) => hasField(this.#columnsOf(member), name));
      const error = isWhole ? undefined : holdsOf(config)({ ...table, renamedFrom: table.heirOf?.name });
      if (member && error) outcomes.set(member, { state: 'rejected', errors: [error] });
    }
    file.warn([...exclusionWarnings(config, file.roster.tables), ...(isKnown ? warnings : [])], 'exclusion unused');
    return outcomes;
  }

  /** That of a running glob: applied if any of its tables is, and else what became of the first. */
  outcomeOf(file: TableFile, config: TableFileConfig): Outcome {
    const outcomes = this.membersOf(file).flatMap(({ outcome, goneAtMs }) => (goneAtMs === undefined ? outcome : []));
    if (outcomes.some(({ state }) => state === 'checking')) return file.outcome;
    const none: Outcome = { state: 'waiting', reason: `${noMatch(config).message}.` };
    return outcomes.find(({ state }) => state === 'applied') ?? outcomes[0] ?? none;
  }

  /** Makes the file's contents its glob's good version, if they are a glob and nothing stands in the way. */
  #adopt(file: TableFile): Outcome | undefined {
    const config = file.globCandidate;
    const capture = this.#parts.captureOf(config);
    if (!config || !capture) return undefined;
    const { schema, pattern } = scopeOf(config, this.#context.sources);
    const isHere = (roster: Roster) => roster.source === capture.journal.id && roster.schema === schema;
    const isSame = (roster: Roster) => isHere(roster) && roster.pattern === pattern;
    file.roster ??= this.#leftRosters.find(isSame) ?? this.#leftRosters.find(isHere);
    if (!file.roster || !isSame(file.roster)) {
      const exact = this.#parts.check.answerTo(file, config, capture);
      if (exact?.shape || exact?.error) return undefined;
      const listed = listingFor(file, capture);
      if (!exact || !listed) return { state: 'checking' };
      if (listed instanceof NotifyError) return outcomeOf(listed, config);
    }
    const [first, ...more] = globMistakes(config);
    if (first) return { state: 'rejected', errors: [first, ...more] };
    file.glob = { bytes: file.content as Buffer, config };
    file.outcome = { state: 'checking' };
    if (file.good) this.#handOver(file, file);
    this.#parts.changed();
    return undefined;
  }

  #chooseMembers(file: TableFile, config: TableFileConfig, capture: Capture): void {
    const { files, check, dropped, captureOf, changed } = this.#parts;
    const scope = scopeOf(config, this.#context.sources);
    const listed = listingFor(file, capture);
    if (listed && !(listed instanceof NotifyError)) {
      const source = capture.journal.id;
      const memberOf = (table: string) => files.get(memberName(file.name, table));
      const review = reviewRoster(config, scope, listed, file.roster?.source === source ? file.roster : undefined, {
        isApplied: (table) => memberOf(table)?.good !== undefined,
        hasRenames: (table) => check.hasRenames(memberOf(table)),
        hiddenIn: (table) =>
          hiddenFields(config).flatMap(({ name }) => (hasField(this.#columnsOf(memberOf(table)), name) ? name : [])),
      });
      const roster = { source, ...scope, ...review };
      if (JSON.stringify(roster) !== JSON.stringify(file.roster)) {
        file.roster = roster;
        changed();
      }
    }
    const holdOf = holdsOf(config, file.roster);
    const setHold = (member: TableFile, table: RosterTable) => {
      const hold = holdOf(table);
      if (!hold !== !member.hold) changed();
      member.hold = hold;
    };
    const absent = new Set(this.membersOf(file));
    for (const table of taken<RosterTable>(config, scope, file.roster?.tables ?? [])) {
      const member = this.#member(file, table.name);
      absent.delete(Object.assign(member, { isLater: table.isLater === true, goneAtMs: undefined }));
      setHold(member, table);
    }
    for (const member of absent) {
      const { good } = member;
      const isDropped = good && captureOf(good.config) === capture && taken(config, scope, [good.table]).length > 0;
      member.goneAtMs ??= performance.now();
      if (isDropped) setHold(member, good.table);
      // Were it forgotten, a table that came back would show the renamed columns that the file hides.
      if (isDropped && (check.hasRenames(member) || !dropped.isDelivered(member, capture))) continue;
      const isShared = [...files.values()].some((it) => it !== member && it.good?.table.name === member.table);
      if (!isShared) check.forget(member);
      files.delete(member.name);
      this.#context.log.info({ file: member.name }, 'config removed');
      changed();
    }
  }

  /** Under every name that they are known to have had. */
  #columnsOf(member: TableFile | undefined): { readonly name: string }[] {
    const shape = this.#parts.check.lastSeen(member?.candidate ?? member?.good?.config);
    const { columns = [], former = [] } = member?.good?.meaning ?? {};
    return [...(shape?.columns ?? []), ...(shape?.unavailable ?? []), ...columns, ...former];
  }

  /** Has a running version go on as a member of `glob`. */
  #handOver(from: TableFile, glob: TableFile): void {
    const { good, mayRun } = from;
    if (!good) return;
    const member = Object.assign(this.#member(glob, from.table ?? good.table.name), { good, mayRun });
    from.good = undefined;
    this.#parts.registry.renameFile(from.name, member.name);
  }

  #member(glob: TableFile, table: string): TableFile {
    const name = memberName(glob.name, table);
    const member = this.#parts.files.get(name) ?? Object.assign(new TableFile(name, this.#context), { mayRun: true });
    this.#parts.files.set(name, member);
    return member;
  }
}

/** An older list would make a table that was there before the file look like a later one. */
function listingFor(file: TableFile, { listing: { latest } }: Capture) {
  return latest && latest.askedAtMs >= file.readAtMs ? latest.tables : undefined;
}
