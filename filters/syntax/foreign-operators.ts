/** What to write for an operator of another language, by its lower-case spelling. */
export const FOREIGN_OPERATORS: ReadonlyMap<string, string> = new Map([
  ['=', 'Write == to compare.'],
  ['===', 'Write == to compare.'],
  ['!==', 'Write != for "not equal".'],
  ['<>', 'Write != for "not equal".'],
  ['=<', 'Write <= for "at most".'],
  ['=>', 'Write >= for "at least".'],
  ['and', 'Write && for AND.'],
  ['or', 'Write || for OR.'],
  ['not', 'Write ! before the condition for NOT, as in !in(field, a, b) or !match(field, "abc*").'],
  ['like', 'Write match(field, "abc*") for LIKE: * is any run of characters and . is any one.'],
  ['ilike', 'Write matchi(field, "abc*") for ILIKE: * is any run of characters and . is any one.'],
  ['in', 'Write in(field, a, b) for IN.'],
  ['between', 'Write field >= low && field <= high for BETWEEN.'],
]);
