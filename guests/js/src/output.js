/** @import { Json, ToolOutput } from "./documents.js" */

/** A tool's result, when it is more than text or JSON alone. */
export class Output {
  /**
   * @param {string} text What the model reads.
   * @param {object} [more]
   * @param {Json} [more.data] The result in a form for programs.
   * @param {{ name: string, mediaType: string, data: Uint8Array }[]} [more.attachments] Files for the chat.
   * @param {{ name: string, mediaType: string, data: Uint8Array }[]} [more.images] Shown to the model alone.
   * @param {boolean} [more.isError] Counts as an error, but keeps what the call staged.
   */
  constructor(text, { data, attachments = [], images = [], isError = false } = {}) {
    this.text = text;
    this.data = data;
    this.attachments = attachments;
    this.images = images;
    this.isError = isError;
  }
}

/**
 * @param {unknown} result What a tool returned.
 * @returns {ToolOutput}
 */
export function outputOf(result) {
  if (typeof result === "string") return { text: result };
  if (result === undefined) return { text: "Done." };
  if (result instanceof Output) {
    const { text, data, isError } = result;
    const [attachments, images = []] = [result.attachments, result.images].map((files) =>
      files.map((file) => ({ ...file, data: base64(file.data) })),
    );
    return { text, data, attachments, ...(images.length > 0 && { images }), ...(isError && { isError }) };
  }
  const text = JSON.stringify(result, (_, value) => {
    // Left alone, each of these would become `{}`.
    if (value instanceof Map) return Object.fromEntries(value);
    return value instanceof Set ? [...value] : value;
  });
  return { text, data: JSON.parse(text) };
}

/**
 * @param {Uint8Array} bytes
 * @returns {string}
 */
function base64(bytes) {
  const step = 8192;
  let binary = "";
  for (let start = 0; start < bytes.length; start += step) {
    binary += Reflect.apply(String.fromCharCode, null, bytes.subarray(start, start + step));
  }
  return btoa(binary);
}
