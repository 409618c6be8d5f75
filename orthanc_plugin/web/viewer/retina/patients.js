// Whose studies the viewer shows. OHIF alone takes everyone with the same patient ID for one person.

import { nameOf } from "./dicom.js";

const TAGS = { PatientID: "00100020", IssuerOfPatientID: "00100021", PatientName: "00100010", PatientBirthDate: "00100030" };
const STUDY_UID = "0020000D";
const STUDY_DESCRIPTION = "00081030";

const valueOf = (answer, tag) => answer[tag]?.Value?.[0] ?? "";

const patientIn = answer =>
  Object.fromEntries(Object.entries(TAGS).map(([keyword, tag]) => [keyword, nameOf(valueOf(answer, tag))]));

async function fetchJson(address, options) {
  const response = await fetch(new URL(address, location.origin), options);
  if (!response.ok) throw new Error(`${address} answered ${response.status}`);
  return response.json();
}

// Orthanc 1.10 does not decode a query, so it cannot hold a list with commas or any other escaped character.
function search(path, query) {
  const fields = [...Object.values(TAGS), STUDY_DESCRIPTION].map(tag => ["includefield", tag]);
  return fetchJson(`/dicom-web/${path}?${new URLSearchParams([...Object.entries(query), ...fields])}`);
}

// The values of a parameter of the page's address. OHIF takes them repeated or with commas, in either case.
export const linked = name =>
  [...new URLSearchParams(location.search)]
    .filter(([key]) => key.toLowerCase() === name.toLowerCase())
    .flatMap(([, values]) => values.split(","));

// The patient whom the page's address means. One study UID can stand under two patients: a link to a series then
// decides, and without one there is no such patient.
export async function openedPatient() {
  const [StudyInstanceUID] = linked("StudyInstanceUIDs");
  const [SeriesInstanceUID] = linked("initialSeriesInstanceUID");
  const series = SeriesInstanceUID ? await search("series", { StudyInstanceUID, SeriesInstanceUID }) : [];
  const answers = series.length ? series : await search("studies", { StudyInstanceUID });
  return answers.length === 1 ? patientIn(answers[0]) : null;
}

async function visitsOf(patient) {
  if (!patient?.PatientID) return [];
  const studies = await search("studies", { PatientID: patient.PatientID.replace(/[^\w.-]+/g, "*") });
  const isSame = await fetchJson("/retina/api/same-patient", {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ patient, others: studies.map(patientIn) }),
  });
  return studies.filter((_, index) => isSame[index]);
}

// The panel of studies asks for a patient's visits with `disableWildcard`, and nothing else does.
// If this search fails, the panel lists the opened study alone.
export function listOnlyOwnVisits({ query: { studies } }) {
  const searchStudies = studies.search;
  studies.search = async parameters => {
    if (!parameters?.disableWildcard) return searchStudies(parameters);
    const opened = linked("StudyInstanceUIDs").map(StudyInstanceUID => search("studies", { StudyInstanceUID }));
    const found = await Promise.all([...opened, openedPatient().then(visitsOf)]);
    const byUid = new Map(found.flat().map(study => [valueOf(study, STUDY_UID), study]));
    return studies.processResults([...byUid.values()]);
  };
}
