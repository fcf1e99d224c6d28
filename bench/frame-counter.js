const PUBLISH = 3;
const SUBACK = 9;

/** Counts MQTT packets in a byte stream from their fixed headers alone, wherever the reads split them. */
export class FrameCounter {
  messages = 0;
  /** Of PUBLISH packets, after the fixed header. */
  bodyBytes = 0;
  subscribed = false;

  #type;
  #length = 0;
  #lengthShift = 0;
  /** Bytes of the body still to come; undefined while a header is being read. */
  #remaining;

  push(bytes, size = bytes.length) {
    let at = 0;
    while (at < size) {
      if (this.#remaining === undefined) {
        this.#readHeaderByte(bytes[at++]);
      } else {
        const skipped = Math.min(this.#remaining, size - at);
        this.#remaining -= skipped;
        at += skipped;
      }
      if (this.#remaining === 0) this.#endPacket();
    }
  }

  #readHeaderByte(byte) {
    if (this.#type === undefined) {
      this.#type = byte >> 4;
      return;
    }
    this.#length |= (byte & 0x7f) << this.#lengthShift;
    this.#lengthShift += 7;
    if (byte < 0x80) this.#remaining = this.#length;
  }

  #endPacket() {
    if (this.#type === PUBLISH) {
      this.messages++;
      this.bodyBytes += this.#length;
    }
    this.subscribed ||= this.#type === SUBACK;
    this.#type = undefined;
    this.#remaining = undefined;
    this.#length = 0;
    this.#lengthShift = 0;
  }
}
