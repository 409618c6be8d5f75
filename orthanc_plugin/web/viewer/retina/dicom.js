// Lenient reading of instances as OHIF holds them: a sequence or a value may be absent, alone or in a list.

import { SPELLINGS } from "./spellings.js";

const EYE_TITLES = { R: "Right eye", L: "Left eye", B: "Both eyes" };

export const listed = value => (value == null ? [] : [value].flat());

export const isOurs = instance => instance?.Manufacturer === "orthanc-retina";

// The SOP Instance UIDs that an instance cites anywhere within the named sequences.
export function citedIn(instance, ...keywords) {
  const within = item => [
    ...listed(item.ReferencedSOPInstanceUID),
    ...[...listed(item.ReferencedSeriesSequence), ...listed(item.ReferencedSOPSequence)].flatMap(within),
  ];
  return keywords.flatMap(keyword => listed(instance[keyword])).flatMap(within);
}

// The images of a result. A report cites its overlays among them, and a PDF its report.
export const evidenceOf = instance =>
  citedIn(
    instance,
    "SourceImageSequence",
    "SourceInstanceSequence",
    "CurrentRequestedProcedureEvidenceSequence",
    "PertinentOtherEvidenceSequence",
  );

function sideIn(value) {
  const letters = String(value ?? "").toUpperCase().replace(/[\W_]/g, "");
  return Object.keys(SPELLINGS).find(side => SPELLINGS[side].includes(letters));
}

// The most specific statement holds, as in dicom_io.header.eye_of.
export function eyeOf(instance) {
  const groups = [...listed(instance.PerFrameFunctionalGroupsSequence), ...listed(instance.SharedFunctionalGroupsSequence)];
  const anatomy = [...groups.flatMap(group => listed(group.FrameAnatomySequence)), instance];
  const ofFrames = new Set(anatomy.map(item => sideIn(item.FrameLaterality)).filter(Boolean));
  const side = sideIn(instance.ImageLaterality) ?? (ofFrames.size > 1 ? "B" : [...ofFrames][0]);
  return EYE_TITLES[side ?? sideIn(instance.Laterality)] ?? "Unstated eye";
}

// A name as DICOM writes it: in letters, in ideographs and by its sound, with "=" between them.
export function nameOf(value) {
  const [name = ""] = listed(value);
  return typeof name === "string" ? name : [name.Alphabetic, name.Ideographic, name.Phonetic].join("=");
}

export const nameInWords = value =>
  nameOf(value)
    .split("=")
    .map(spelling => spelling.replace(/[\s^]+/g, " ").trim())
    .filter(Boolean)
    .join(" / ");
