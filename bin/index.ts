export { decodeRecordBuffer } from '../notifier/messages/decode-record-buffer.js';
