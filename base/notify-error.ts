/** Where in a file a mistake is. Lines and columns count from 1. */
export interface Place {
  readonly file: string;
  readonly line?: number;
  readonly column?: number;
}

export interface ErrorDetails {
  /** Stable, upper snake case, and listed in `docs/errors.md`. */
  readonly code: string;
  /** What went wrong, as one sentence. It holds no row value and no secret. */
  readonly message: string;
  /** What the user can do about it. */
  readonly remedy: string;
  /** Whether the same call may succeed later with no one's help. */
  readonly transient?: boolean;
  readonly place?: Place;
  /** Lines shown under the message, such as an expression with a caret. */
  readonly excerpt?: string;
}

/** A failure that we can explain. It is shown without a stack trace. */
export class NotifyError extends Error {
  readonly code: string;
  readonly remedy: string;
  readonly transient: boolean;
  readonly place: Place | undefined;
  readonly excerpt: string | undefined;

  constructor(details: ErrorDetails) {
    super(details.message);
    this.name = 'NotifyError';
    this.code = details.code;
    this.remedy = details.remedy;
    this.transient = details.transient ?? false;
    this.place = details.place;
    this.excerpt = details.excerpt;
  }

  /** This error, pointing at `place` unless it already points somewhere. */
  at(place: Place): NotifyError {
    return this.with({ place: this.place ?? place });
  }

  /** A copy with some other details. */
  with(details: Partial<ErrorDetails>): NotifyError {
    return new NotifyError({ ...this.toJSON(), ...details });
  }

  toJSON(): ErrorDetails {
    const { code, message, remedy, transient, place, excerpt } = this;
    return { code, message, remedy, transient, place, excerpt };
  }
}

/** The message of anything that was thrown. */
export function messageOf(thrown: unknown): string {
  if (thrown instanceof AggregateError && !thrown.message) return messageOf(thrown.errors[0]);
  return thrown instanceof Error ? thrown.message : String(thrown);
}

/** The `code` of anything that was thrown, such as `ENOENT`. Empty if it has none. */
export const codeOf = (thrown: unknown): string => String((thrown as { code?: unknown } | undefined)?.code ?? '');

/** Keeps an explained error, and gives any other the details in `fallback`, with its own message as the cause. */
export function explain(thrown: unknown, fallback: ErrorDetails): NotifyError {
  if (thrown instanceof NotifyError) return thrown;
  // The binary loads when the first database is opened, wherever that is, and no fallback's remedy would help.
  const isLoadFailure = thrown instanceof Error && ('tries' in thrown || codeOf(thrown) === 'ERR_DLOPEN_FAILED');
  if (isLoadFailure && thrown.message.includes('better_sqlite3.node')) {
    return new NotifyError({
      code: 'SQLITE_BINARY_UNUSABLE',
      message: `better-sqlite3 has no binary that Node ${process.version} can load: ${thrown.message.split(/ Tried:|\. This version/)[0]?.replaceAll('\n', ' ')}`,
      remedy:
        'Where dbnotify is installed, allow the install script of better-sqlite3 and run "npm rebuild better-sqlite3".',
    });
  }
  return new NotifyError({ ...fallback, message: `${fallback.message}: ${messageOf(thrown)}` });
}

/** For a file that was made from a command's arguments, in which a place would tell the user nothing. */
export const unplaced = (error: NotifyError): NotifyError => error.with({ place: undefined });

/** What `work` gives, or the explained error that it throws. */
export function orError<T>(work: () => T): T | NotifyError {
  try {
    return work();
  } catch (thrown) {
    if (thrown instanceof NotifyError) return thrown;
    throw thrown;
  }
}

/** The text of an error for a person: `file:line:column: message [CODE]`, the excerpt, and the remedy. */
export function formatError({ code, message, remedy, place, excerpt }: ErrorDetails): string {
  const where = place
    ? `${[place.file, place.line, place.column].filter((part) => part !== undefined).join(':')}: `
    : '';
  const details = [...(excerpt?.split('\n') ?? []), ...remedy.split('\n')];
  return [`${where}${message} [${code}]`, ...details.map((line) => `  ${line}`)].join('\n');
}

/** Several mistakes found in one go. */
export class ErrorList extends Error {
  readonly errors: readonly NotifyError[];

  constructor(errors: readonly NotifyError[]) {
    super(errors.map(formatError).join('\n'));
    this.name = 'ErrorList';
    this.errors = errors;
  }
}
