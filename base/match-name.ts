/** The items called `name`: the exact match if there is one, else all that match without regard to case. */
export function matchName<T>(name: string, items: readonly T[], nameOf: (item: T) => string): T[] {
  const exact = items.filter((item) => nameOf(item) === name);
  if (exact.length > 0) return exact;
  const folded = name.toLowerCase();
  return items.filter((item) => nameOf(item).toLowerCase() === folded);
}
