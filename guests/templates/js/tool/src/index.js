/**
 * Greets someone by name.
 * @param {string} name Who to greet.
 * @readOnly
 */
export function greet(name) {
  return `Hello, ${name}!`;
}
