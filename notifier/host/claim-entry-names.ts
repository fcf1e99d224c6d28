import { NotifyError } from '../../base/notify-error.js';
import type { TableFileConfig } from '../config/types.js';

/** An error for each entry whose name another file owns. If there is none, the file becomes the owner of its names. */
export function claimEntryNames<File extends { readonly name: string }>(
  file: File,
  { entries }: TableFileConfig,
  owners: Map<string, File>,
): NotifyError[] {
  const errors = entries.flatMap(({ name, locate }) => {
    const owner = name === undefined ? undefined : owners.get(name);
    if (!owner || owner === file) return [];
    return new NotifyError({
      code: 'ENTRY_NAME_TAKEN',
      message: `${owner.name} already has an entry named ${JSON.stringify(name)}.`,
      remedy: 'Give each entry a name of its own.',
      place: locate(['name']),
    });
  });
  if (errors.length === 0) for (const { name } of entries) if (name !== undefined) owners.set(name, file);
  return errors;
}
