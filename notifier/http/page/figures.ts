const PLAIN = new Intl.NumberFormat('en', { maximumFractionDigits: 1 });
const SHORT = new Intl.NumberFormat('en', { maximumFractionDigits: 1, notation: 'compact' });
const CLOCK = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'long' });

type Units = readonly (readonly [from: number, size: number, name: string])[];

const SIZES: Units = ['TB', 'GB', 'MB', 'kB'].map((name, index) => [1000 ** (4 - index), 1000 ** (4 - index), name]);
const SPANS: Units = [
  [172_800, 86_400, 'days'],
  [7200, 3600, 'h'],
  [120, 60, 'min'],
];

function scaled(value: number, units: Units, smallest: string): string {
  const [, size, name] = units.find(([from]) => value >= from) ?? [0, 1, smallest];
  return `${PLAIN.format(value / size)} ${name}`;
}

export const count = (value: number): string => (value < 1e6 ? PLAIN : SHORT).format(value);
export const rate = (perSecond: number): string => `${count(perSecond < 100 ? perSecond : Math.round(perSecond))}/s`;
export const bytes = (value: number): string => scaled(value, SIZES, 'B');
export const duration = (seconds: number): string => scaled(seconds < 10 ? seconds : Math.round(seconds), SPANS, 's');
export const moment = (time: string): string => CLOCK.format(new Date(time));
export const several = (value: number, one: string, many = `${one}s`): string =>
  `${count(value)} ${value === 1 ? one : many}`;
