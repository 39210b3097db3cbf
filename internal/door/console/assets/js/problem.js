// What can go wrong with a call, or with what was typed for one.

/** A Problem is a refusal by the broker, or with the code 'unreachable' its silence. */
export class Problem extends Error {
  /** @param {string} code @param {string} detail @param {{count?: number, field?: string, queues?: string[]}} [more] */
  constructor(code, detail, { count = 0, field, queues } = {}) {
    super(detail);
    this.code = code;
    /** How far a job in steps had got. */
    this.count = count;
    /** The name of the form's field that it is about, if the console knows. */
    this.field = field;
    this.queues = queues;
  }

  /** An outage passes by itself, and what was read before it is still worth showing. */
  get isOutage() {
    return ['unreachable', 'unavailable', 'closed', 'unauthenticated'].includes(this.code);
  }
}

/** @param {unknown} error */
export const asProblem = (error) => (error instanceof Problem ? error : new Problem('internal', String(error)));

/** mistake is a refusal by the console itself. @param {string} field @param {string} text */
export const mistake = (field, text) => new Problem('mistake', text, { field });

/**
 * unless makes a handler of rejections that turns one kind of refusal into undefined.
 * @param {string[]} codes
 * @returns {(error: unknown) => undefined}
 */
export const unless = (...codes) => (error) => {
  if (!codes.includes(asProblem(error).code)) throw error;
};
