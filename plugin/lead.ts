/** A host's turn at leading one database of a failover group. */
export interface Lead {
  /** Names the group and the database. It is the same on every host, and in every turn. */
  readonly id: string;
  /** Higher than that of every earlier turn. */
  readonly term: number;
  /** Counts the turns. Unlike `term`, it goes back if the database does. */
  readonly turn: number;
  /** False from before another host can lead, and then for good. It does no I/O, so ask just before each write. */
  isHeld(): boolean;
  /** Asks the database, which may have ended the lead unheard. Resolves when `isHeld` has the answer, and never rejects. */
  confirm?(): Promise<void>;
}
