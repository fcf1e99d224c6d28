import { nearestName } from '../nearest-name.js';
import { NotifyError } from '../notify-error.js';

/** `"a", "b" or "c"`. */
export function listChoices(choices: readonly unknown[]): string {
  const texts = choices.map((choice) => JSON.stringify(choice));
  return texts.length > 1 ? `${texts.slice(0, -1).join(', ')} or ${texts.at(-1)}` : texts.join('');
}

/** The nearest of `names` as a question with a space after it, or nothing if none is near. */
export function didYouMean(written: unknown, names: readonly unknown[]): string {
  const nearest =
    typeof written === 'string'
      ? nearestName(
          written,
          names.filter((name) => typeof name === 'string'),
        )
      : undefined;
  return nearest === undefined ? '' : `Did you mean ${JSON.stringify(nearest)}? `;
}

// A slip of the quotes can turn a URL or a password into a key, so only what looks like a key is shown.
function showKey(key: string): string {
  return /^[\p{L}\d_$ .-]{0,64}$/u.test(key) ? `The key "${key}"` : 'This key';
}

export function unknownKey(key: string, nearest: string | undefined, known: readonly string[]): NotifyError {
  return new NotifyError({
    code: 'CONFIG_UNKNOWN_KEY',
    message: `${showKey(key)} is not known here`,
    remedy: nearest ? `Did you mean "${nearest}"?` : `Remove it, or use one of ${listChoices(known)}.`,
  });
}

export function repeatedKey(key: string, earlier: string, line: number | undefined): NotifyError {
  return new NotifyError({
    code: 'CONFIG_REPEATED_KEY',
    message: `${showKey(key)} is already set on line ${line}${earlier === key ? '' : `, as "${earlier}"`}`,
    remedy: 'Keep one of the two.',
  });
}

export function missingKey(key: string, remedy: string): NotifyError {
  return new NotifyError({ code: 'CONFIG_MISSING_KEY', message: `The key "${key}" is missing`, remedy });
}

export function invalidValue(message: string, remedy: string): NotifyError {
  return new NotifyError({ code: 'CONFIG_INVALID_VALUE', message, remedy });
}

export function repeatedName(key: string, line: number | undefined): NotifyError {
  return new NotifyError({
    code: 'CONFIG_REPEATED_NAME',
    message: `The entry on line ${line} has the same "${key}"`,
    remedy: 'Give each entry a name of its own.',
  });
}

export function unsetVariable(name: string): NotifyError {
  return new NotifyError({
    code: 'CONFIG_UNSET_VARIABLE',
    message: `The environment variable ${name} is not set`,
    remedy: 'Set it where dbnotify is started. If the text is meant as it stands, write the "$" twice.',
  });
}
