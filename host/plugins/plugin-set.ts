import { NotifyError } from '../../base/notify-error.js';
import { type FunctionDefinition, isBuiltInFunction } from '../../filters/index.js';
import type { Plugin, Plugins } from '../../plugin/plugin-definition.js';
import { checkPlugin } from './check-plugin.js';
import { guardFormat } from './guard-format.js';
import { guardFunction } from './guard-function.js';
import { guardInput } from './guard-input.js';
import { guardPublisher } from './guard-publisher.js';
import { guardSource } from './guard-source.js';
import { guardTarget } from './guard-target.js';
import type { Watchdog } from './watchdog.js';

const BUILT_IN = 'dbnotify';

/**
 * Checked plugins, in which no name has two meanings. Adding one gives a new set, so a failed reload changes nothing.
 * A plugin's type replaces a built-in one, so that a release which adds a type breaks no config.
 */
export class PluginSet {
  static readonly empty = new PluginSet(
    { sources: [], publishers: [], inputs: [], formats: [], targets: [], functions: [] },
    new Map(),
  );

  readonly all: Plugins & { readonly functions: readonly FunctionDefinition[] };
  /** The plugin's name, by what it has claimed. */
  readonly #owners: ReadonlyMap<string, string>;

  private constructor(all: PluginSet['all'], owners: ReadonlyMap<string, string>) {
    this.all = all;
    this.#owners = owners;
  }

  /** Throws if it is unfit. `label` names it until its own name is known. With a `watchdog`, it is checked and guarded. */
  with(candidate: unknown, label: string, watchdog?: Watchdog): PluginSet {
    const plugin = watchdog ? checkPlugin(candidate, label) : (candidate as Plugin);
    const owners = this.#claim(plugin);
    const { name, sources = [], publishers = [], inputs = [], formats = [], targets = [], functions = [] } = plugin;
    const { all } = this;
    // A plugin's source comes before another plugin's target of the same type.
    const earlierTargets = all.targets.filter(({ type }) => !sources.some((source) => source.type === type));
    const merged = <Part extends { readonly type: string }>(
      earlier: readonly Part[],
      parts: readonly Part[],
      guard: (part: Part, plugin: string, watchdog: Watchdog) => Part,
    ) => [
      ...earlier.filter(({ type }) => !parts.some((part) => part.type.toLowerCase() === type.toLowerCase())),
      ...(watchdog ? parts.map((part) => guard(part, name, watchdog)) : parts),
    ];
    const added = {
      sources: merged(all.sources, sources, guardSource),
      publishers: merged(all.publishers, publishers, guardPublisher),
      inputs: merged(all.inputs, inputs, guardInput),
      formats: merged(all.formats, formats, guardFormat),
      targets: merged(earlierTargets, targets, guardTarget),
      functions: [...all.functions, ...functions.map((each) => guardFunction(each, name, watchdog))],
    };
    return new PluginSet(added, owners);
  }

  #claim({ name: plugin, sources = [], publishers = [], functions = [], ...others }: Plugin): Map<string, string> {
    const owners = new Map(this.#owners);
    const claim = (kind: string, name: string, builtIn = false) => {
      const key = `${kind} ${name.toLowerCase()}`;
      const owner = builtIn ? BUILT_IN : owners.get(key);
      if (owner !== undefined && !(owner === BUILT_IN && kind.endsWith(' type'))) {
        throw new NotifyError({
          code: 'PLUGIN_NAME_TAKEN',
          message: `Plugin "${plugin}" has the ${kind} "${name}", which "${owner}" has already`,
          remedy: 'Load only one of the two, or have it renamed.',
        });
      }
      owners.set(key, plugin);
    };
    claim('name', plugin);
    for (const { type } of sources) claim('database type', type);
    for (const { type } of publishers) claim('broker type', type);
    for (const kind of ['input', 'format', 'target'] as const) {
      for (const { type } of others[`${kind}s`] ?? []) claim(`${kind} type`, type);
    }
    for (const { name } of functions) claim('filter function', name, isBuiltInFunction(name));
    return owners;
  }
}
