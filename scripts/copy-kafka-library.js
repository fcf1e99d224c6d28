// Puts the Kafka library into dist/vendor/. Two of its packages declare that they need Node 22, though they run on 20,
// so as dependencies they would make every `npm install` of a user warn. What they import in turn is a dependency of ours.
import { copyFileSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { fileURLToPath } from 'node:url';

const PACKAGES = ['@platformatic/kafka', '@platformatic/dynamic-buffer', '@platformatic/wasm-utils'];
const CHANGE_NOTICE = '// Changed for dbnotify: it imports the packages that were copied with it by their paths.\n';

const modules = fileURLToPath(new URL('../node_modules', import.meta.url));
const vendor = fileURLToPath(new URL('../dist/vendor', import.meta.url));

function withRelativeImports(text, folder) {
  const changed = text.replace(/ from '(@platformatic\/[\w-]+)';/g, (_, name) => {
    const path = relative(folder, join(vendor, name, 'dist/index.js'));
    return ` from '${path.replaceAll('\\', '/')}';`;
  });
  return changed === text ? text : CHANGE_NOTICE + changed;
}

function copyPackage(name) {
  const code = readdirSync(join(modules, name, 'dist'), { recursive: true }).filter((file) =>
    /\.(js|wasm)$/.test(file),
  );
  for (const file of ['LICENSE', ...code.map((file) => join('dist', file))]) {
    const [from, to] = [join(modules, name, file), join(vendor, name, file)];
    mkdirSync(dirname(to), { recursive: true });
    if (file.endsWith('.js')) writeFileSync(to, withRelativeImports(readFileSync(from, 'utf8'), dirname(to)));
    else copyFileSync(from, to);
  }
}

// The list is written last, so an interrupted copy has none.
const listPath = join(vendor, 'packages.txt');
const list = PACKAGES.map((name) => JSON.parse(readFileSync(join(modules, name, 'package.json'), 'utf8')))
  .map(({ name, version, license, homepage }) => `${name} ${version} ${license} ${homepage}\n`)
  .join('');
if (!existsSync(listPath) || readFileSync(listPath, 'utf8') !== list) {
  rmSync(vendor, { recursive: true, force: true });
  for (const name of PACKAGES) copyPackage(name);
  writeFileSync(listPath, list);
}
