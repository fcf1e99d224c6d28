import { type CheckReport, checkConfig } from '../notifier/check/check-config.js';
import type { FolderOptions } from './folder-options.js';
import { formatFinding } from './terminal/format-finding.js';
import { counted } from './terminal/quantities.js';
import { createStyle, printable, type Style, wantsColour } from './terminal/style.js';
import { WaitingLine } from './terminal/waiting-line.js';
import { withPlugins } from './with-plugins.js';

export interface CheckCommandOptions extends FolderOptions {
  readonly offline?: boolean;
  readonly sql?: boolean;
}

export async function check({ config, state, offline = false, sql = false }: CheckCommandOptions): Promise<void> {
  const line = new WaitingLine();
  const waitingFor = (names: readonly string[]) => {
    line.subject = names.join(', ');
  };
  const checking = withPlugins(config, (loader) => checkConfig(loader, { stateDir: state, offline, waitingFor }));
  const report = await checking.finally(() => line.stop());

  const out = sql ? process.stderr : process.stdout;
  const style = createStyle(wantsColour(out));
  const lines = [...report.findings.map((finding) => formatFinding(finding, style)), summary(report, offline, style)];
  if (sql) {
    const scripts = report.scripts.map((each) => `-- Database ${printable(each.database)}\n${each.sql.trimEnd()}\n`);
    process.stdout.write(scripts.join('\n'));
    if (scripts.length > 1) lines.push('The SQL is for several databases. Run each part on its own.');
  } else if (report.scripts.length > 0) {
    const names = printable(report.scripts.map(({ database }) => database).join(', '));
    lines.push(`Capture is not yet set up in ${names}. "dbnotify check --sql" prints the statements.`);
  }
  await new Promise((written) => out.write(`${lines.join('\n')}\n`, written));
  if (report.findings.some(({ severity }) => severity === 'error')) process.exitCode = 1;
}

function summary({ findings, counts }: CheckReport, offline: boolean, style: Style): string {
  const errors = findings.filter(({ severity }) => severity === 'error').length;
  const warnings = findings.length - errors;
  const servers = offline
    ? ' offline'
    : `, ${counted(counts.databases, 'database')} and ${counted(counts.brokers, 'broker')}`;
  const verdict = errors > 0 ? style('red', counted(errors, 'error')) : style('green', 'no errors');
  const rest = warnings > 0 ? `, ${style('yellow', counted(warnings, 'warning'))}` : '';
  return `Checked ${counted(counts.files, 'table file')}${servers}: ${verdict}${rest}.`;
}
