// A value starts with {"seq":" and its number in ten digits.
const NUMBER_START = 8;
const NUMBER_END = 18;
const ZERO = "0".charCodeAt(0);

/** Counts and times records, and reports them as bench/tally does. */
export class Tally {
  #seen;
  #arrived = 0;
  #repeats = 0;
  #strangers = 0;
  #started = 0n;

  constructor(records) {
    this.#seen = new Uint8Array(records);
  }

  count(value) {
    const number = sequenceNumber(value);
    if (this.#seen[number] === undefined) this.#strangers++;
    else if (this.#seen[number]) this.#repeats++;
    else this.#arrive(number);
  }

  #arrive(number) {
    this.#seen[number] = 1;
    if (++this.#arrived === 1) {
      this.#started = process.hrtime.bigint();
      report({ Stage: "started" });
    } else if (this.#arrived === this.#seen.length) {
      const Elapsed = Number(process.hrtime.bigint() - this.#started);
      report({
        Stage: "finished",
        Timed: this.#arrived - 1,
        Elapsed,
        Repeats: this.#repeats,
        Strangers: this.#strangers,
      });
    }
  }
}

/** Returns -1 for bytes that are no value. */
function sequenceNumber(value) {
  let number = 0;
  for (let i = NUMBER_START; i < NUMBER_END; i++) {
    const digit = value?.[i] - ZERO;
    if (!(digit >= 0 && digit <= 9)) return -1;
    number = number * 10 + digit;
  }
  return number;
}

function report(fields) {
  console.log(JSON.stringify(fields));
}
