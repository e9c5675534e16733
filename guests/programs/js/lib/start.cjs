// The first file that runs. It gives the others their `require`.

/** @param {typeof import("./native.cjs")} native */
module.exports = (native) => {
  /** @type {Map<string, { exports: any }>} */
  const loaded = new Map([["./native.cjs", { exports: native }]]);
  /** @param {string} path */
  const load = (path) => {
    let entry = loaded.get(path);
    if (!entry) {
      loaded.set(path, (entry = { exports: {} }));
      native.library(path.slice(2))(entry, load);
    }
    return entry.exports;
  };
  load("./main.cjs")();
};
