import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { findProgram, toolsFolder } from './programs.js';

const GOAL = 'org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies';

/** Copies the jars that the file `pom` depends on from Maven Central into `folder`. */
export function fetchJars(pom, folder) {
  const folders = [`-Dmaven.repo.local=${join(toolsFolder, 'maven')}`, `-DoutputDirectory=${folder}`];
  const options = { encoding: 'utf8', timeout: 900_000 };
  const { status, stdout, error } = spawnSync(findProgram('mvn'), ['-B', '-q', '-f', pom, ...folders, GOAL], options);
  if (status === 0) return;
  const cause = error?.message ?? stdout.trim().split('\n')[0];
  throw new Error(`\`mvn -f ${pom} ${GOAL}\` failed: ${cause}`);
}
