/** A mistake in the project, or something that it lacks. The message is all that the author needs. */
export class BuildError extends Error {}
