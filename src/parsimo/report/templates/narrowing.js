// Conditions such as "gain above 85, power below 1". The text is their one record: a drag along an axis edits it.

const RELATIONS = [
  [/(?:>=|\u2265|at least\b|from\b)/iy, ">="],
  [/(?:<=|\u2264|at most\b|up to\b)/iy, "<="],
  [/(?:>|(?:above|over|(?:more|greater|higher|larger) than)\b)/iy, ">"],
  [/(?:<|(?:below|under|(?:less|lower|smaller) than)\b)/iy, "<"],
  [/(?:!=|\u2260|not\b)/iy, "!="],
  [/(?:==?|equals?\b)/iy, "="],
];
const MIRRORED = { ">": "<", ">=": "<=", "<": ">", "<=": ">=", "=": "=", "!=": "!=" };
const COMPARE = {
  ">": (a, b) => a > b,
  ">=": (a, b) => a >= b,
  "<": (a, b) => a < b,
  "<=": (a, b) => a <= b,
  "=": (a, b) => a === b,
  "!=": (a, b) => a < b || a > b,
};
const NUMERAL = /[-+\u2212]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?/iy;

class Unreadable extends Error {}

class ConditionReader {
  constructor(source) {
    [this.source, this.at] = [source, 0];
  }

  get rest() {
    return this.source.slice(this.at).trimStart();
  }

  take(pattern) {
    pattern.lastIndex = this.source.length - this.rest.length;
    const found = pattern.exec(this.source);
    if (found) this.at = pattern.lastIndex;
    return found?.[0];
  }

  // The index of the longest of `words` that comes next. Letter case decides only between equals.
  takeOneOf(words) {
    const rest = this.rest;
    const quote = /^["'`]?/.exec(rest)[0];
    let [best, score, length] = [-1, 0, 0];
    words.forEach((word, index) => {
      for (const form of quote ? [word, quote + word + quote] : [word]) {
        const next = rest.slice(0, form.length);
        if (next.toLowerCase() !== form.toLowerCase() || /^[\p{L}\d_[]/u.test(rest.slice(form.length))) continue;
        if (2 * form.length + (next === form) > score) [best, score, length] = [index, 2 * form.length + (next === form), form.length];
      }
    });
    this.at = this.source.length - rest.length + length;
    return best;
  }

  relation() {
    return RELATIONS.find(([pattern]) => this.take(pattern))?.[1];
  }

  numeral() {
    const numeral = this.take(NUMERAL);
    if (numeral && /^,\d/.test(this.source.slice(this.at))) throw new Unreadable("Write numbers with a decimal point and no commas.");
    return numeral && Number(numeral.replace("\u2212", "-"));
  }

  subject(subjects, required) {
    const subject = subjects[this.takeOneOf(subjects.map((subject) => subject.name))];
    if (subject || !required) return subject;
    const word = /^[^\s<>=,]*/.exec(this.rest)[0];
    const names = subjects.map((subject) => subject.name);
    const near = names.filter((name) => name.toLowerCase().includes(word.slice(0, 3).toLowerCase()));
    throw new Unreadable(`Nothing is called \u201c${word}\u201d. Try ${(near.length ? near : names).slice(0, 5).join(", ")}.`);
  }

  value(subject) {
    const value = subject.labels ? this.takeOneOf(subject.labels) : this.numeral();
    if (subject.labels && value < 0) throw new Unreadable(`${subject.name} is one of ${subject.labels.slice(0, 8).join(", ")}.`);
    if (value === undefined) throw new Unreadable(`Give a number, as in \u201c${subject.name} below 1.5\u201d.`);
    return value;
  }

  // One subject and its tests: "x above 1", "x between 1 and 2", "1 < x < 2" or "kind is steel".
  condition(subjects, previous) {
    const from = this.source.length - this.rest.length;
    const tests = [];
    let subject = this.subject(subjects);
    if (!subject) {
      const [value, relation] = [this.numeral(), this.relation()];
      if (value !== undefined && relation) tests.push([MIRRORED[relation], value]);
      else this.at = from;
      // "gain above 80 and below 90" goes on about the same subject.
      subject = value === undefined && relation && previous ? previous : this.subject(subjects, true);
    }
    const is = this.take(/is\b/iy);
    const between = this.take(/between\b/iy);
    const relation = between ? ">=" : this.relation() ?? (is || !tests.length ? "=" : null);
    if (subject.labels && !["=", "!="].includes(relation)) throw new Unreadable(`Write \u201c${subject.name} is ${subject.labels[0]}\u201d.`);
    if (relation) tests.push([relation, this.value(subject)]);
    if (!subject.labels && this.take(between ? /(?:and|to)\b/iy : /to\b/iy)) {
      const ends = [tests.pop()[1], this.value(subject)];
      tests.push([">=", Math.min(...ends)], ["<=", Math.max(...ends)]);
    }
    return { subject, tests, source: this.source.slice(from, this.at).trim() };
  }
}

// What a condition can be about. One on an array must hold for each of its `columns`.
function subjectsIn(source) {
  const named = having("objective", "output", "variable", "note", "trial");
  const subjects = named.map((column) => ({ name: column.name.replace(/^`([^`]*)`$/, "$1"), labels: column.labels, columns: [column] }));
  for (const [name, columns] of byDeclaredName(named)) {
    if (columns[0].array) subjects.push({ name, columns, labels: columns[0].labels });
  }
  for (const [, index] of source.matchAll(/\[(\d+)]/g)) {
    for (const { name, size, values } of designs.series.filter(({ name, size }) => name && index < size)) {
      const element = Float64Array.from({ length: values.length / size }, (_, row) => values[row * size + Number(index)]);
      subjects.push({ name: `${name}[${index}]`, columns: [{ values: element }] });
    }
  }
  return subjects;
}

// The conditions up to the first that cannot be read, and what is wrong with that one.
function readConditions(source) {
  const subjects = subjectsIn(source);
  const [reader, conditions] = [new ConditionReader(source), []];
  try {
    while ((reader.take(/(?:[,;&\s]|and\b)+/iy), reader.rest)) {
      const condition = reader.condition(subjects, conditions.at(-1)?.subject);
      if (!/^(?:$|[,;&]|and\b)/i.test(reader.rest)) {
        throw new Unreadable(`Cannot read \u201c${reader.rest.slice(0, 20)}\u201d. Give plain numbers, and a comma between conditions.`);
      }
      conditions.push(condition);
    }
  } catch (error) {
    if (!(error instanceof Unreadable)) throw error;
    return { conditions, problem: error.message };
  }
  return { conditions, problem: "" };
}

// `matches` covers every design where the page has those values for all, and else the held ones.
function narrowed(source) {
  const { conditions, problem } = readConditions(source);
  const known = Math.min(designs.total, ...conditions.map(({ subject }) => subject.columns[0].values.length));
  const matches = new Uint8Array(known).fill(1);
  for (const { subject, tests } of conditions) {
    for (const [relation, value] of tests) {
      const compare = COMPARE[relation];
      for (const { values } of subject.columns) for (let row = 0; row < known; row++) matches[row] &= compare(values[row], value);
    }
  }
  return { conditions, problem, matches };
}

function rangeOn(column) {
  const tests = narrowing.conditions.filter(({ subject }) => subject.columns.includes(column)).flatMap(({ tests }) => tests);
  const bounds = (sign) => tests.filter(([relation]) => relation[0] === sign || relation === "=").map(([, value]) => value);
  return tests.length ? [Math.max(...bounds(">")), Math.min(...bounds("<"))] : null;
}

// The text with the conditions on `column` replaced. An end that is infinite stays open.
function withRange(column, low, high) {
  const kept = narrowing.conditions.filter(({ subject }) => subject.columns.length > 1 || subject.columns[0] !== column).map(({ source }) => source);
  const [from, to] = [low, high].map((end) => Number.isFinite(end) && number(end, 15));
  const phrase = from && to ? `from ${from} to ${to}` : from ? `at least ${from}` : to && `at most ${to}`;
  return [...kept, ...(phrase ? [`${column.name} ${phrase}`] : [])].join(", ");
}

function countText() {
  const { conditions, problem, matches } = narrowing;
  if (problem) return problem;
  const front = designs.filters.find(({ name }) => name === "on the front");
  const feasible = designs.filters.find(({ name }) => name === "feasible");
  const count = (has) => matches.reduce((sum, match, row) => sum + (match && has(row)), 0);
  const parts = [front, feasible].filter(Boolean).map(({ name, has }) => `${grouped(count(has))} ${name}`);
  const whole = matches.length < designs.total ? `the ${grouped(matches.length)} designs for which this file has those values` : `${grouped(designs.total)} designs`;
  return `${conditions.length ? `${grouped(count(() => 1))} of ` : ""}${whole}${parts.length ? ": " : ""}${parts.join(", ")}`;
}
