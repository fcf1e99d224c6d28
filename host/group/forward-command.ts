import { NotifyError } from '../../base/notify-error.js';
import { runCommand } from '../control/control-server.js';
import type { HostExtension } from '../host-extension.js';
import type { JobRequest } from '../jobs/job-requests.js';
import type { JobStatus } from '../status/types.js';
import type { Listed, VerifyRequest } from '../verify/verifier.js';
import type { Candidate } from './candidate.js';
import { mergeJobs } from './group-status.js';

interface Request {
  readonly command: string;
  readonly argument: unknown;
  readonly signal: AbortSignal;
}

/** The errors of a term that does not have what a command names. */
const NOT_HERE = ['FILE_NOT_RUNNING', 'JOB_UNKNOWN', 'SKIP_NAME_UNKNOWN'];

/** Gives a command to every term of a member, and makes one answer of theirs. */
export async function forwardCommand(request: Request, candidates: readonly Candidate[], own: HostExtension) {
  const { command, argument, signal } = request;
  const terms = candidates.flatMap(({ term }) => term ?? []);
  const others = candidates.filter(({ term }) => !term);
  const verifying = command === 'verify' ? (argument as VerifyRequest) : undefined;
  if (verifying && 'id' in verifying) {
    const [database, id]: string[] = JSON.parse(verifying.id);
    const term = terms.find((each) => each.database === database);
    if (!term) throw notLeader(others);
    return term.command(command, { ...verifying, id }, signal);
  }

  const outcomes = await Promise.allSettled(
    terms.map(async (term) => {
      const answer = await term.command(command, argument, signal);
      if (!verifying) return answer;
      return (answer as Listed[]).map((it) => ({ ...it, id: JSON.stringify([term.database, it.id]) }));
    }),
  );
  const answers = outcomes.flatMap((outcome) => (outcome.status === 'fulfilled' ? [outcome.value] : []));
  const errors = outcomes.flatMap((outcome) => (outcome.status === 'rejected' ? [outcome.reason] : []));
  const failure = errors.find((error) => !NOT_HERE.includes(error?.code));
  if (failure && (answers.length === 0 || failure.code !== 'NOTHING_TO_SKIP')) throw failure;

  if (command === 'jobs') {
    const { action, name } = argument as JobRequest;
    const listed = (await runCommand(own.commands, command, argument, signal)) as JobStatus[];
    const jobs = mergeJobs(listed, answers.flat() as JobStatus[]);
    const isElsewhere = ({ state }: JobStatus) => state === 'standby';
    if (action !== 'list' && (name ? jobs.some(isElsewhere) : jobs.length > 0 && jobs.every(isElsewhere)))
      throw notLeader(others);
    return jobs;
  }
  if (answers.length === 0) throw others.length > 0 || !errors[0] ? notLeader(others, errors[0]) : errors[0];
  const isForAll = verifying && verifying.name === undefined;
  const unled = others.map(({ of, leader }): Listed => {
    return { id: '', label: `${of.database.name}: ${leader ?? 'none yet'}`, whyNot: 'another host leads the database' };
  });
  return [...answers, ...(isForAll ? [unled] : [])].reduce(merge);
}

/** Lists are joined and counts are added. */
function merge(a: unknown, b: unknown): unknown {
  if (Array.isArray(a) && Array.isArray(b)) return [...a, ...b];
  if (typeof a === 'number' && typeof b === 'number') return a + b;
  if (!a || !b || typeof a !== 'object' || typeof b !== 'object') return a ?? b;
  const both = Object.entries(a).map(([key, value]) => {
    const isNested = typeof value === 'object' && !Array.isArray(value);
    return [key, isNested ? value : merge(value, Reflect.get(b, key))];
  });
  return { ...b, ...Object.fromEntries(both) };
}

function notLeader(others: readonly Candidate[], cause?: NotifyError): NotifyError {
  const leaders = others.map(({ of, leader }) => `"${of.database.name}" is led by ${leader ?? 'no host just now'}`);
  return new NotifyError({
    code: 'GROUP_NOT_LEADER',
    message: `${cause ? `${cause.message} ` : ''}${leaders.join(', and ') || 'This host leads no database'}.`,
    remedy: 'Give the command on the host that leads the database.',
  });
}
