import { type Capabilities, catalog } from "#alice";

export const capabilities: Capabilities = { tools: ["read_file"] };

export const instructions = `When someone asks how long a file is, call \`count_words\` with its path.

Give the count, and the time that it takes to read at 200 words a minute.`;

/**
 * Counts the words in a file.
 * @param path The file, such as notes.txt.
 * @readOnly
 */
export function countWords(path: string): string {
  // Another addon reads the file, under its own grants.
  const { text } = catalog.invoke("read_file", { path });
  return `Words in ${path}: ${text.match(/\S+/g)?.length ?? 0}`;
}
