// Installs ahead of time what the suites would install as they start. It needs no npm package, so it can run while those
// are being installed.
import { needsKafka } from './support/kafka-install.js';
import { needs } from './support/programs.js';
import { needsSnowflake } from './support/snowflake-install.js';

needs('postgres', 'mosquitto', 'openssl', 'postgres@15', 'postgres@18', 'chromium', 'sqlite3', 'zstd', 'duckdb');
needs('rabbitmq', 'minio', 'moto', 'etcd', 'zabbix_sender', 'locale-gen', 'mariadb', 'mysql');
needsKafka();
needsSnowflake();
