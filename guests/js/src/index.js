// What an addon imports as `#alice`.
export { defineConnector, defineSettings } from "./define.js";
export { Failure } from "./failure.js";
export { fs } from "./fs.js";
export { metadata } from "./metadata.js";
export { Output } from "./output.js";
export { programs } from "./programs.js";
export { repository } from "./repository.js";
export { runtime } from "./runtime.js";
export { catalog, config, memory, notify, schedule, skills, store } from "./services.js";
export { websocket } from "./websocket.js";
