// Changes to the engine's globals. The component loads this before any of the addon's own modules.
import { completeFetch } from "./fetch.js";

globalThis.fetch = completeFetch(fetch);
