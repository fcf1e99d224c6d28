// npm run chaos [-- --help]
import { Command, Option } from 'commander';
import { runChaos } from './chaos.js';

async function run(options) {
  const startMs = performance.now();
  const progress = ({ done, name, written, arrived }) =>
    console.error(`${done}/${options.faults} ${name}; ${written} changes written, ${arrived} messages arrived`);
  const { changes, injected, topics, findings } = await runChaos({ ...options, progress });
  console.table(injected);
  console.table(topics);
  const seconds = Math.round((performance.now() - startMs) / 1000);
  console.log(`Seed ${options.seed}: ${changes} changes through ${options.faults} faults in ${seconds} s.`);
  console.log(findings.join('\n') || 'Nothing lost, nothing out of order, and nothing repeated at QoS 2.');
  process.exit(findings.length > 0 ? 1 : 0);
}

await new Command('npm run chaos --')
  .option('--seed <number>', 'chooses the writes and the faults', Number, 1)
  .option('--changes <count>', 'over both databases', Number, 1_000_000)
  .option('--faults <count>', 'how many to inject', Number, 200)
  .addOption(
    new Option('--sabotage <how>', 'break the host, to see the checker fail').choices(['lose', 'repeat', 'reorder']),
  )
  .action(run)
  .parseAsync();
