import type { NotifyError } from '../../base/notify-error.js';
import type { Settings } from '../../plugin/connector.js';
import type { SourcePlugin, SourceSession } from '../../plugin/source.js';
import {
  chunkFault,
  having,
  isAmount,
  isText,
  listOf,
  misfit,
  must,
  optional,
  sessionFault,
  shapeFault,
} from './answers.js';
import { CallGuard, guardConnector } from './call-guard.js';
import { CheckedSink } from './checked-sink.js';
import { guardGroups } from './guard-groups.js';
import { guardMethods } from './guard-methods.js';
import type { Watchdog } from './watchdog.js';

/** A source that keeps the contract whatever `inner` does. */
export function guardSource(inner: SourcePlugin, plugin: string, watchdog: Watchdog): SourcePlugin {
  const guardFor = (settings: Settings) => new CallGuard(inner, settings, plugin, watchdog);
  const identify = (settings: Settings) => {
    const guard = guardFor(settings);
    const identity = guard.sync('identify', () => inner.identify?.(settings))(undefined);
    if (typeof identity !== 'string') throw guard.nonsense('the result of identify is not a string');
    return identity;
  };
  const guarded = guardConnector<SourcePlugin>(inner, plugin, guardFor, {
    identify: inner.identify && identify,
    isInsideTransaction:
      inner.isInsideTransaction &&
      ((position) =>
        guardFor({}).sync('isInsideTransaction', () => inner.isInsideTransaction?.(position))(undefined) === true),
    groups: inner.groups && guardGroups(inner.groups, guardFor),
    async open(settings, context) {
      const guard = guardFor(settings);
      const open = () => inner.open(structuredClone(settings), { ...context, signal: guard.signal(context.signal) });
      return guardSession(await guard.call('open', open, { faultOf: sessionFault, closable: true }), guard);
    },
  });
  const { checkSettings } = guarded;
  // Tried with the settings, so that a failure rejects the file and does not stop the config of every database.
  guarded.checkSettings = (settings) => {
    const findings = checkSettings?.(settings) ?? [];
    try {
      if (findings.length === 0) guarded.identify?.(settings);
      return findings;
    } catch (error) {
      return [{ error: error as NotifyError }];
    }
  };
  return guarded;
}

const isTable = having({ schema: isText, name: isText });
const [held, problems] = [optional(isAmount), optional(listOf(having({ table: isTable })))];
const findings = listOf(having({ error: Boolean, table: (table) => !table || isTable(table) }));

function guardSession(session: SourceSession, guard: CallGuard): SourceSession {
  let sink: CheckedSink | undefined;
  const excused = () => sink?.isPaused === true;
  /** A call may take long once it has said why. */
  function telling<T>(method: string, say: (text: string) => void, call: (tell: typeof say) => Promise<T>, more = {}) {
    let hasTold = false;
    const tell = (text: string) => {
      hasTold = true;
      say(guard.scrub(String(text)));
    };
    return guard.call(method, () => call(tell), { excused: () => hasTold || excused(), ...more });
  }
  const guarded = guardMethods(session, guard, {
    describe: { faultOf: (shape) => (shape === undefined ? undefined : shapeFault(shape)) },
    start: {
      excused,
      given(_, hostSink, position) {
        sink = new CheckedSink(hostSink, guard);
        return [sink, position];
      },
    },
    lockOwner: { faultOf: must(optional(isText), 'a string or nothing') },
    unwatch: { excused },
    readRows: { faultOf: chunkFault, excused },
    readAtOnce: { excused },
    inspect: {
      faultOf: (answer) =>
        misfit(answer, {
          problems,
          warnings: optional(Array.isArray),
          heldLogBytes: held,
          heldChanges: held,
          logExpiresInSeconds: held,
        }),
      kept: ({ heldLogBytes, heldChanges, logExpiresInSeconds, problems, risk, warnings }) => ({
        heldLogBytes,
        heldChanges,
        logExpiresInSeconds,
        problems: problems?.map(({ table, error }) => ({ table, error: guard.explain(error, 'inspect') })),
        warnings: warnings?.map((warning) => guard.explain(warning, 'inspect')),
        risk: risk ? guard.explain(risk, 'inspect') : undefined,
      }),
    },
    declaredKinds: { faultOf: must((kinds) => kinds instanceof Map, 'a Map') },
    listTables: { faultOf: must(listOf(isTable), 'an array of "schema" and "name"') },
    plan: {
      faultOf: (plan) => misfit(plan, { sql: isText, findings }),
      kept: ({ sql, findings }) => ({
        sql,
        findings: findings.map(({ error, table }) => ({ error: guard.explain(error, 'plan'), table })),
      }),
    },
  });
  guard.onUncaught((error) => {
    guard.fail(error);
    sink?.abandon(error);
  });
  const detach = session.detach?.bind(session);
  const confirm = (position: string) => session.confirm(position);
  return {
    ...guarded,
    watch: (table, waiting) => telling('watch', waiting, (tell) => session.watch(table, tell)),
    detach: detach && ((report) => telling('detach', report, detach, { faultOf: must(isText, 'a string') })),
    confirm: guard.sync('confirm', confirm, (error) => sink?.abandon(error)),
  };
}
