// Gives a script what Camunda 7 gives it. `host` takes a question and gives an answer, both as JSON.
// It returns the function that encodes the script's value.
/** @typedef {any} Dynamic Whatever a script has made or was given. */
(function (/** @type {(question: string) => string} */ host) {
  const TAG = "\u0001";
  const { parse, stringify } = JSON;
  const RealDate = Date;
  /** @type {(message: string) => never} */
  const fail = (message) => { throw new Error(message); };
  /** @type {(kind: string, value: unknown) => object} */
  const tagged = (kind, value) => ({ [TAG]: kind, value });
  /** @type {(target: Dynamic, methods: Record<string, Dynamic> & ThisType<Dynamic>) => Dynamic} */
  const extend = (target, methods) => {
    for (const [name, value] of Object.entries(methods)) {
      Object.defineProperty(target, name, { value, writable: true, configurable: true });
    }
    return target;
  };

  // A value that a script can only pass on, such as a file or a typed value.
  /** @type {Dynamic} */
  const Opaque = class {
    /** @param {number} index @param {object} methods */
    constructor(index, methods) { extend(this, { index, ...methods }); }
  };

  // Spin's JSON node.
  /** @type {Dynamic} */
  const Node = class {
    /** @param {unknown} raw */
    constructor(raw) { extend(this, { raw }); }
    /** @this {Dynamic} */
    toString() { return stringify(this.raw); }
    /** @this {Dynamic} */
    toJSON() { return this.raw; }
  };
  /** @type {(value: Dynamic) => Dynamic} */
  const unwrap = (value) => (value instanceof Node ? value.raw : value);
  /** @type {(input: unknown) => Dynamic} */
  const S = (input) => new Node(typeof input === "string" ? parse(input) : unwrap(input));
  /** @type {(raw: unknown, name: string) => boolean} */
  const has = (raw, name) => raw !== null && typeof raw === "object" && Object.hasOwn(raw, name);
  /** @type {(kind: string) => (this: unknown) => unknown} */
  const only = (kind) => function () {
    return typeof unwrap(this) === kind ? unwrap(this) : fail(`the JSON node is no ${kind}`);
  };
  /** @type {(test: (raw: unknown) => boolean) => (this: unknown) => boolean} */
  const is = (test) => function () { return test(unwrap(this)); };
  const spin = {
    /** @param {string} name @param {unknown[]} value */
    prop(name, ...value) {
      const raw = unwrap(this);
      if (value.length > 0) { raw[name] = unwrap(value[0]); return this; }
      return has(raw, name) ? new Node(raw[name]) : fail(`the JSON node has no property '${name}'`);
    },
    /** @param {string} name */
    hasProp(name) { return has(unwrap(this), name); },
    /** @param {Dynamic} names */
    deleteProp(names) { [].concat(names).forEach((name) => delete unwrap(this)[name]); return this; },
    fieldNames() { return Object.keys(unwrap(this)); },
    elements() { return unwrap(this).map((/** @type {unknown} */ item) => new Node(item)); },
    /** @param {unknown} item */
    append(item) { unwrap(this).push(unwrap(item)); return this; },
    /** @param {number} index @param {unknown} item */
    insertAt(index, item) { unwrap(this).splice(index, 0, unwrap(item)); return this; },
    /** @param {number} index */
    removeAt(index) { unwrap(this).splice(index, 1); return this; },
    /** @param {string} path */
    jsonPath(path) {
      if (/[*?:,(]|\.\./.test(path)) fail("jsonPath takes only a path of names and indexes");
      const keys = path.replace(/^\$/, "").split(/[.[\]'"]+/).filter(Boolean);
      return keys.reduce((node, key) => node.prop(key), new Node(unwrap(this)));
    },
  };
  extend(Node.prototype, {
    ...spin,
    element() { return this; },
    elementList: spin.elements,
    value() { return this.raw; },
    mapTo() { return this.raw; },
    stringValue: only("string"),
    numberValue: only("number"),
    boolValue: only("boolean"),
    isNull: is((raw) => raw === null),
    isArray: is(Array.isArray),
    isObject: is((raw) => raw !== null && typeof raw === "object" && !Array.isArray(raw)),
    isValue: is((raw) => raw === null || typeof raw !== "object"),
    isString: is((raw) => typeof raw === "string"),
    isNumber: is((raw) => typeof raw === "number"),
    isBoolean: is((raw) => typeof raw === "boolean"),
  });

  // The methods of Java's maps, lists and strings that scripts rely on.
  const JavaMap = extend({}, {
    ...spin,
    /** @param {string} key */
    get(key) { return has(this, key) ? this[key] : null; },
    /** @param {string} key @param {unknown} value */
    put(key, value) { this[key] = value; },
    /** @param {string} key */
    remove(key) { delete this[key]; },
    /** @param {string} key */
    containsKey(key) { return has(this, key); },
    keySet() { return Object.keys(this); },
    values() { return Object.values(this); },
    size() { return Object.keys(this).length; },
    isEmpty() { return Object.keys(this).length === 0; },
  });
  extend(Array.prototype, {
    elements: spin.elements,
    /** @param {number} index */
    get(index) { return index in this ? this[index] : fail(`the list has no index ${index}`); },
    /** @param {unknown} item */
    add(item) { this.push(item); return true; },
    /** @param {unknown} item */
    contains(item) { return this.includes(item); },
    size() { return this.length; },
    isEmpty() { return this.length === 0; },
  });
  extend(String.prototype, {
    /** @param {unknown} other */
    equals(other) { return String(this) === other; },
    /** @param {unknown} other */
    equalsIgnoreCase(other) { return other != null && this.toLowerCase() === String(other).toLowerCase(); },
    /** @param {string} part */
    contains(part) { return this.includes(part); },
    isEmpty() { return this.length === 0; },
    /** @param {string} name */
    prop(name) { return S(String(this)).prop(name); },
    /** @param {string} name */
    hasProp(name) { return S(String(this)).hasProp(name); },
    elements() { return S(String(this)).elements(); },
  });

  /** @this {Dynamic} @param {string} key @param {unknown} value */
  function replace(key, value) {
    const own = this[key];
    if (own instanceof RealDate) return tagged("date", own.getTime());
    if (own instanceof Node) return tagged("json", own.raw);
    if (own instanceof Opaque) return tagged("opaque", own.index);
    if (own instanceof Map) return Object.fromEntries(own);
    if (own instanceof Set) return [...own];
    if (typeof own === "bigint") return tagged("big", String(own));
    return value;
  }
  /** @type {(value: unknown) => string} */
  const encode = (value) => stringify(value, replace) ?? "null";

  /** @param {string} _ @param {Dynamic} value */
  function revive(_, value) {
    if (value === null || typeof value !== "object" || Array.isArray(value)) return value;
    const inner = value.value;
    switch (value[TAG]) {
      case "date": return new RealDate(inner);
      case "json": return S(inner);
      case "big": return BigInt(inner);
      case "opaque": return new Opaque(inner[0], {
        getFilename: () => inner[1], getMimeType: () => inner[2], getEncoding: () => inner[3],
      });
    }
    Object.setPrototypeOf(value, JavaMap);
    for (const key of Object.keys(value)) {
      const getter = "get" + key.charAt(0).toUpperCase() + key.slice(1);
      if (!(getter in value)) extend(value, { [getter]: () => value[key] });
    }
    return value;
  }

  /** @param {unknown[]} question */
  function ask(...question) {
    const answer = parse(host(encode(question)), revive);
    return has(answer, "error") ? fail(answer.error) : answer.value;
  }

  /** @param {string} name @param {boolean} isLocal */
  function typed(name, isLocal) {
    const found = ask("typed", name, isLocal);
    if (found === null) return null;
    const [value, index, text] = found;
    /** @type {PropertyDescriptorMap} */
    const details = value instanceof Opaque ? Object.getOwnPropertyDescriptors(value) : {};
    delete details.index;
    const methods = { value, getValue: () => value, getValueSerialized: () => text };
    return Object.defineProperties(new Opaque(index, methods), details);
  }

  /** @param {string} subject @param {string} changes */
  function handle(subject, changes) {
    /** @type {Record<string, (...values: Dynamic[]) => unknown>} */
    const made = {
      getVariable: (name) => ask("get", name),
      getVariableLocal: (name) => ask("get", name, true),
      hasVariable: (name) => ask("has", name),
      hasVariableLocal: (name) => ask("has", name, true),
      getVariableTyped: (name) => typed(name, false),
      getVariableLocalTyped: (name) => typed(name, true),
      getVariables: () => ask("variables"),
      getVariablesLocal: () => ask("variables", null, true),
      getVariableNames: () => ask("names"),
      get variables() { return ask("variables"); },
      setVariables: (all) => Object.keys(all).forEach((name) => made.setVariable(name, all[name])),
      setVariablesLocal: (all) => Object.keys(all).forEach((name) => made.setVariableLocal(name, all[name])),
    };
    for (const method of `setVariable setVariableLocal removeVariable removeVariableLocal ${changes}`.split(" ")) {
      made[method] = (...values) => void ask(method, ...values);
    }
    for (const key of Object.keys(ask(subject) ?? {})) {
      const get = () => ask(subject)[key];
      const word = key.charAt(0).toUpperCase() + key.slice(1);
      made["get" + word] = made["is" + word] = get;
      Object.defineProperty(made, key, { get, set: (value) => { made["set" + word](value); } });
    }
    return made;
  }

  const [names, now, hasTask] = ask("start");
  // Local time is that of the engine's zone, where QuickJS would take the machine's.
  /** @type {(date: Date) => number} */
  const offsetOf = (date) => (Number.isNaN(+date) ? NaN : ask("offsetAtInstant", +date));
  /** @type {(date: Date) => Dynamic} */
  const wallClock = (date) => new RealDate(+date + offsetOf(date));
  /** @type {(clock: number) => number} */
  const instantOf = (clock) => (Number.isNaN(clock) ? NaN : clock - ask("offsetAtClock", clock));
  /** @type {(text: string) => number} */
  const parseDate = (text) => {
    const isPlaced = /^\d{4}(-\d\d){0,2}$|\d:\d\d.*[+-]\d|(\dZ|\b(Z|UTC?|GMT|[ECMP][SD]T))\b/.test(text);
    return isPlaced ? RealDate.parse(text) : instantOf(RealDate.parse(text + (/\dT\d/.test(text) ? "Z" : " GMT")));
  };
  /** @param {[Dynamic, Dynamic]} parts */
  function EngineDate(...parts) {
    if (!new.target) return new RealDate(now).toString();
    if (1 in parts) return new RealDate(instantOf(RealDate.UTC(...parts)));
    return new RealDate(typeof parts[0] === "string" ? parseDate(parts[0]) : 0 in parts ? parts[0] : now);
  }
  EngineDate.prototype = RealDate.prototype;
  extend(EngineDate, { now: () => now, parse: parseDate, UTC: RealDate.UTC });
  const dates = extend(RealDate.prototype, {
    constructor: EngineDate,
    getTimezoneOffset() { return (0 - offsetOf(this)) / 60000; },
    getYear() { return this.getFullYear() - 1900; },
  });
  for (const part of ["FullYear", "Month", "Date", "Day", "Hours", "Minutes", "Seconds", "Milliseconds"]) {
    extend(dates, {
      ["get" + part]() { return wallClock(this)["getUTC" + part](); },
      /** @param {number[]} values */
      ["set" + part](...values) { return this.setTime(instantOf(wallClock(this)["setUTC" + part](...values))); },
    });
  }
  for (const form of ["", "Date", "Time", "Locale", "LocaleDate", "LocaleTime"]) {
    const write = dates[`to${form}String`];
    extend(dates, {
      [`to${form}String`]() {
        if (Number.isNaN(+this)) return write.call(this);
        const [offset, clock] = [offsetOf(this), wallClock(this).toISOString().slice(0, -1)];
        const digits = new RealDate(Math.abs(offset)).toISOString().slice(11, 16).replace(":", "");
        return write.call(new RealDate(clock)).replace(/[+-]\d{4}$/, (offset < 0 ? "-" : "+") + digits);
      },
    });
  }

  /** @type {(...parts: unknown[]) => void} */
  const print = (...parts) => void ask("print", parts.join(" "));
  const execution = handle("execution", "setProcessBusinessKey");
  extend(globalThis, {
    Date: EngineDate, S, print, execution, connector: execution,
    console: { log: print, info: print, warn: print, error: print },
  });
  if (hasTask) {
    const task = handle("task", "setAssignee setName setDueDate setPriority addCandidateUser addCandidateUsers " +
      "addCandidateGroup addCandidateGroups deleteCandidateUser deleteCandidateGroup");
    extend(globalThis, { task: extend(task, { execution, getExecution: () => execution }) });
  }

  // A variable is fetched when it is first read. Assigning to it changes only the script's copy.
  for (const name of names.filter((/** @type {string} */ it) => !Object.hasOwn(globalThis, it))) {
    /** @type {(value: unknown) => unknown} */
    const set = (value) => extend(globalThis, { [name]: value })[name];
    Object.defineProperty(globalThis, name, { configurable: true, get: () => set(ask("get", name)), set });
  }
  return encode;
})
