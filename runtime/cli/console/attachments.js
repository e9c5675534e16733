// Files in a chat. They are fetched with the token, and only plain pictures are ever displayed.

import { request } from "./api.js";
import { attempt, h, icon } from "./dom.js";
import { bytes } from "./format.js";

/** @import { Attachment } from "./types.js" */

/** Not SVG: opened from a blob, it would be a document on this origin. */
const PICTURES = ["image/png", "image/jpeg", "image/gif", "image/webp"];

/** @param {string} connector @param {Attachment} file @param {AbortSignal} signal */
export function attachment(connector, file, signal) {
  const isPicture = PICTURES.includes(file.mediaType);
  const fetchAddress = async () => {
    const response = await request(`api/media/${encodeURIComponent(connector)}/${encodeURIComponent(file.id)}`);
    const type = isPicture ? file.mediaType : "application/octet-stream";
    const address = URL.createObjectURL(new Blob([await response.blob()], { type }));
    signal.addEventListener("abort", () => URL.revokeObjectURL(address));
    return address;
  };
  const onclick = attempt(async () => h("a", { href: await fetchAddress(), download: file.name }).click());
  const label = [icon("file"), h("span", "name", file.name), h("span", "faint", bytes(file.size))];
  const button = h("button", { class: "file", title: `Download ${file.name}`, onclick }, ...label);
  if (isPicture) {
    const picture = h("img", { alt: file.name });
    picture.onload = () => button.replaceChildren(picture);
    // A picture that fails to load stays a button, and pressing that says why.
    fetchAddress().then((address) => (picture.src = address), () => {});
  }
  return button;
}
