/** The options that every command takes. */
export interface FolderOptions {
  readonly config: string;
  readonly state: string;
}
