/**
 * A failure that is meant: whoever called reads its message and no stack. Anything else that is
 * thrown counts as a crash.
 */
export class Failure extends Error {
  /**
   * @param {string} message What happened, and what to do next.
   * @param {import("./types.js").FailureCode} [code]
   */
  constructor(message, code = "failed") {
    super(message);
    this.name = "Failure";
    this.code = code;
  }
}
