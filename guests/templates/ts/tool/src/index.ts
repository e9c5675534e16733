/**
 * Greets someone by name.
 * @param name Who to greet.
 * @readOnly
 */
export function greet(name: string): string {
  return `Hello, ${name}!`;
}
