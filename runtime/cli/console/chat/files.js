// Files in a chat. They are fetched with the token, and only plain pictures are ever displayed.

import { post, request } from "../api.js";
import { bytes } from "../format.js";
import { attempt } from "../toasts.js";
import { h, icon, save, useEffect, useState } from "../ui.js";

/** @import { Attachment } from "../types.js" */

/** Not SVG: opened from a blob, it would be a document on this origin. */
const PICTURES = ["image/png", "image/jpeg", "image/gif", "image/webp"];

/** @param {string} connector @param {Attachment} file */
const contentOf = async (connector, file) => (await request(`api/media/${encodeURIComponent(connector)}/${encodeURIComponent(file.id)}`)).blob();

/** @param {{ connector: string, file: Attachment }} props */
function SentFile({ connector, file }) {
  const [picture, setPicture] = useState("");
  useEffect(() => {
    if (!PICTURES.includes(file.mediaType)) return;
    const address = contentOf(connector, file).then((content) => URL.createObjectURL(new Blob([content], { type: file.mediaType })));
    // A picture that fails to load stays a button, and pressing that says why.
    address.then(setPicture, () => {});
    return () => void address.then(URL.revokeObjectURL, () => {});
  }, [file.id]);
  return h("button", { class: "file", title: `Download ${file.name}`, onClick: attempt(async () => save(file.name, await contentOf(connector, file))) },
    picture
      ? h("img", { src: picture, alt: file.name, onError: () => setPicture("") })
      : [icon("file"), h("span", "name", file.name), h("span", "faint", bytes(file.size))]);
}

/** @param {string} connector @param {Attachment[]} files */
export function sentFiles(connector, files) {
  return files.length > 0 && h("div", "files", files.map((file) => h(SentFile, { key: file.id, connector, file })));
}

/** Her own tool reads the file as it is now, so the download can reach nothing that she cannot. @param {string} path */
async function download(path) {
  const { outcome } = await post("api/calls", { tool: "send_file", arguments: { path } });
  const [file] = outcome?.attachments ?? [];
  if (!file) throw new Error(outcome?.text ?? `${path} cannot be read.`);
  save(file.name, await contentOf("terminal", file));
}

/** @param {string[]} paths */
export function writtenFiles(paths) {
  return paths.length > 0 && h("div", "files", paths.map((path) =>
    h("button", { class: "file", "aria-label": `Download ${path}`, title: path, onClick: attempt(() => download(path)) }, icon("download"), h("span", "name", path.split("/").at(-1)))));
}
