// The text view of a report, in words that a reader knows.

// In UCUM, a word in braces is a plain number of those things.
const UNITS = { 1: "", mm2: "mm²", um: "µm", deg: "degrees", "{0:1}": "on a scale from 0 to 1", "{number}": "" };
export const withUnit = (value, unit) => {
  const words = UNITS[unit] ?? String(unit).replace(/^\{(.*)\}$/, (_, word) => word.replace("_", " "));
  return `${Number(value)} ${Number(value) === 1 ? words.replace(/s$/, "") : words}`.trim();
};

// References show only as "not supported", and UIDs, languages and observer types say nothing to a reader.
export const worthReading = ({ ContentSequence }) =>
  ContentSequence?.filter(
    ({ ValueType, ConceptNameCodeSequence: name }) =>
      !["UIDREF", "IMAGE", "COMPOSITE"].includes(ValueType) && !["121049", "121005"].includes(name?.CodeValue),
  );
